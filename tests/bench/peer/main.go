// Command peer is what a user would run instead of pipetrace: an OpenTelemetry
// Collector with contrib's GitLab receiver, and no component that it does not need.
package main

import (
	"errors"
	"log"

	"github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage"
	"github.com/open-telemetry/opentelemetry-collector-contrib/receiver/gitlabreceiver"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/fileprovider"
	"go.opentelemetry.io/collector/exporter/otlphttpexporter"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/processor/batchprocessor"
	"go.opentelemetry.io/collector/service/telemetry/otelconftelemetry"
)

func factories() (otelcol.Factories, error) {
	all := otelcol.Factories{Telemetry: otelconftelemetry.NewFactory()}
	var errs [4]error
	all.Receivers, errs[0] = otelcol.MakeFactoryMap(gitlabreceiver.NewFactory())
	all.Processors, errs[1] = otelcol.MakeFactoryMap(batchprocessor.NewFactory())
	all.Exporters, errs[2] = otelcol.MakeFactoryMap(otlphttpexporter.NewFactory())
	all.Extensions, errs[3] = otelcol.MakeFactoryMap(filestorage.NewFactory())
	return all, errors.Join(errs[:]...)
}

func main() {
	command := otelcol.NewCommand(otelcol.CollectorSettings{
		BuildInfo: component.BuildInfo{Command: "peer", Version: "bench"},
		Factories: factories,
		ConfigProviderSettings: otelcol.ConfigProviderSettings{
			ResolverSettings: confmap.ResolverSettings{
				ProviderFactories: []confmap.ProviderFactory{fileprovider.NewFactory()},
				DefaultScheme:     "file",
			},
		},
	})
	if err := command.Execute(); err != nil {
		log.Fatal(err)
	}
}
