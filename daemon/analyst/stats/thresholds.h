/*
 * Every number that decides what is found, sent, commented on or called late. Change one only with
 * `make trials`, and never to suit a single history.
 */
#pragma once

#include "common/base.h"

/* ---- stats/change ---- */

/* A change is over when less than this share of it is left. */
#define CHANGE_LEFT_MOST 0.3
/* A guess at a change's place is close if it is within this many runs. */
#define CHANGE_CLOSE_RUNS 2
/* The range of a change's places leaves out this chance at each end. */
#define CHANGE_RANGE_TAIL 0.015
/* The odds that a change is gradual rather than sudden, before its runs are seen. */
#define RAMP_ODDS 0.25

/* ---- stats/cut ---- */

/* The share of runs, in each unit of their logarithm, that fit neither side of a change. */
#define CUT_STRAY_SHARE 0.1f
/* A run is slow at this distance from the lower quartile: two fifths more time. */
#define CUT_SLOW_BINS 43
/* A stretch that differs from both sides has at least this many runs. */
#define CUT_STRETCH_RUNS 10

/* ---- stats/level ---- */

/* A sudden change must show within this many runs on each side. */
#define LEVEL_NEAR_RUNS 30
/* This share of it must show there. */
#define LEVEL_NEAR_SHARE 0.5
/* The share of the false alarms that goes to stretches in the middle of a series. */
#define LEVEL_STRETCH_ALARMS 0.1
/* The log likelihood that each cut after the first must gain. */
#define LEVEL_CUT_PRICE 6
/* By how much a creep must fit better than a step, or a ramp than two. Steps are far more common.
 */
#define LEVEL_CREEP_PRICE 3
/* A creep lasts at least this many days. */
#define LEVEL_CREEP_DAYS 14
/* And changes the level by this share in a week. */
#define LEVEL_CREEP_WEEKLY 0.01
/* With fewer runs on one side, the search itself overstates the size of a change. */
#define LEVEL_FEW_RUNS 12
/* Only this share of that size then counts. */
#define LEVEL_FEW_SHARE 0.75
/* A duration must change by this factor to be worth a finding. */
#define LEVEL_DURATION_FACTOR 1.12
/* And by this many seconds. */
#define LEVEL_DURATION_SECONDS 3
/* A queue time must change by this factor. */
#define LEVEL_QUEUE_FACTOR 1.75
/* And by this many seconds. */
#define LEVEL_QUEUE_SECONDS 10
/* For this many days on each side, since queues have busy days and quiet ones. */
#define LEVEL_QUEUE_DAYS 3
/* For the same reason, the evidence from queues is divided by this. */
#define LEVEL_QUEUE_CAUTION 1.3
/* A hit rate must change by this much. */
#define LEVEL_HIT_RATE 0.2

/* ---- stats/rate ---- */

/* A rate is judged by at least this many runs on each side of a change. */
#define RATE_SIDE_LEAST 4
/* Since its last hit, a rate counts as one that would have given no hit with this chance. */
#define RATE_QUIET_CHANCE 0.15
/* Before any history is seen, a streak is taken to have begun this many times... */
#define RATE_PRIOR_HITS 0.5
/* ...in this many tries. */
#define RATE_PRIOR_TRIES 4.5

/* ---- stats/step ---- */

/* The share of runs that may take any time, in each unit of its logarithm. */
#define STEP_STRAY_SHARE 0.04
/* Slow and fast runs are two kinds if their logarithms differ by this much. */
#define STEP_MODES_APART 0.25
/* The share of slow runs must change by this much. */
#define STEP_SHARE_CHANGE 0.1
/* All runs moved if shifting one side raises its overlap with the other by this much. */
#define STEP_SHIFT_GAIN 0.2
/* The modes stayed where they were if the best shift of their logarithms is below this. */
#define STEP_STAYED_MOST 0.1
/* A shift only aligns one mode with another if half of it leaves less than this of the overlap. */
#define STEP_BETWEEN_MODES 0.7

/* ---- stats/verdict ---- */

/* Nothing is called the same with fewer runs on either side. */
#define VERDICT_RUNS_LEAST 10
/* A mean time that moved by less than this share, or by under a second, is the same. */
#define VERDICT_SHARE_LEAST 0.03

/* ---- history/branch ---- */

/* A branch is long-lived only if this many merge requests target it. */
#define BRANCH_REQUESTS_LEAST 3

/* ---- history/endings ---- */

/* A newer push's pipeline may be dated this long after the cancellation that it caused... */
#define ENDINGS_NEWER_AFTER_MS 15000
/* ...or this long before it. GitHub gives a canceled job five minutes to end. */
#define ENDINGS_NEWER_BEFORE_MS 330000
/*
 * The runners of this many of a job's attempts, on each side of a failure, could have got it
 * instead.
 */
#define ENDINGS_NEIGHBOURS 15

/* ---- history/flakes ---- */

/* A pass makes a failure a flake only within this time. Later, too much else has changed. */
#define FLAKES_RERUN_WITHIN_MS (7 * MS_PER_DAY)
/* Failures of this many commits in a row may be an outage, and not flakes. */
#define FLAKES_OUTAGE_COMMITS_LEAST 3
/* The chance that a flaky job's bad luck is taken for an outage. */
#define FLAKES_OUTAGE_FALSE_ALARM 0.01

/* ---- history/fold ---- */

/* A retry that follows this soon was automatic. */
#define FOLD_AUTOMATIC_MS 5000
/* With nothing even queued, a longer pause must be a wait for a person. */
#define FOLD_IDLE_MAX_MS 3600000

/* ---- history/graph ---- */

/* A job that is queued this soon after another's end was waiting for it. */
#define GRAPH_PROMPT_SECONDS 5.0f

/* ---- history/hangs ---- */

/* Attempts that one timeout stopped differ by at most this many seconds. */
#define HANGS_BUNCH_SECONDS 45
/* They ran longer than this share of their job's passes. */
#define HANGS_OVERLONG_SHARE 0.95
/* This many such stops show a timeout that the CI system does not report. */
#define HANGS_BUNCH_LEAST 3
/* They must be half of the stops that ran at least this share of their time. */
#define HANGS_RIVAL_SHARE (2.0 / 3)
/* Two are enough if there is no other and they ran this many times as long. */
#define HANGS_PAIR_FACTOR 2

/* ---- history/hidden_needs ---- */

/* Only a queue time of more seconds than this may hide a wait for another job. */
#define NEEDS_LONG_QUEUE 60
/* An attempt that starts within this many seconds of another's end is tied to it. */
#define NEEDS_PROMPT 20
/* The most attempts of one job that are examined. */
#define NEEDS_TRIES_MOST 40
/* The fewest that can show a hidden need. */
#define NEEDS_TRIES_LEAST 8
/* The share of those that must be tied to one and the same job. */
#define NEEDS_TIED_SHARE 0.6
/* The share of the tied ones that must have stayed queued while a runner came free. */
#define NEEDS_PASSED_SHARE 0.25

/* ---- history/identity ---- */

/* A job is gone when its workflow has run this often without it, for over a day. */
#define IDENTITY_GONE_PIPELINES 5
/* And for this many times the usual gap between the job's runs. */
#define IDENTITY_GONE_GAPS 10
/* A name is expected if each of the last this many pipelines that passed had it. */
#define IDENTITY_RECENT_PIPELINES 5
/* An old name must have been in this many pipelines. */
#define IDENTITY_PIPELINES_LEAST 3
/* Names are alike if they share this much of their pairs of letters. */
#define IDENTITY_ALIKE 0.5
/* Among several unlike names, two pair off if their durations are within this factor. */
#define IDENTITY_SAME_DURATION 1.25
/* A job that used to be queued this much later than the new one may be still to come. */
#define IDENTITY_LATER_SECONDS 60

/* ---- history/push ---- */

/*
 * A job or workflow that has failed this often, and has never passed, is one that nobody waits for.
 */
#define PUSH_NEVER_PASSES_RUNS 5
/* A push's pipelines may start this long after a newer push. Later ones are a push of their own. */
#define PUSH_START_MS 600000

/* ---- history/usual ---- */

/* Beyond an outage, older pipelines are read until this many had no part in it. */
#define USUAL_CALM_PIPELINES 8
/* The usual times ignore up to this many incidents. What happens more often counts as usual. */
#define USUAL_INCIDENTS_MAX 2
/* Runs are an incident if they took this many times as long as any other. */
#define USUAL_INCIDENT_RUN_FACTOR 2
/* The same for waits in the queue. */
#define USUAL_INCIDENT_QUEUE_FACTOR 3
/* The usual times are taken from this many pipelines. */
#define USUAL_PIPELINES 24
/*
 * With fewer runs, no running job is late, and a merge request uses the default branch's usual
 * times.
 */
#define USUAL_RUNS_LEAST 3
/* A longer wait for a runner may belong to an outage. */
#define USUAL_LONG_QUEUE_SECONDS 300

/* ---- causes/failures/broken ---- */

/* A break is at least this many failed runs in a row. */
#define BROKEN_REDS_LEAST 3
/* The chance that a workflow's ordinary failures are taken for a break. */
#define BROKEN_FALSE_ALARM 0.01
/* The chance that a commit broke a schedule, and not a dependency, an image or a service. */
#define BROKEN_SCHEDULE_BY_CODE 0.5
/*
 * A workflow's breaks make at most this many findings. The earliest breaks are merged into one of
 * them.
 */
#define BROKEN_FINDINGS_MOST 3

/* ---- causes/failures/flaky ---- */

/* A job is flaky if it flaked in this many pipelines... */
#define FLAKY_PIPELINES_LEAST 3
/* ...and in this share of them. */
#define FLAKY_RATE_LEAST 0.02
/* At this rate, two flakes are enough. */
#define FLAKY_RATE_FOR_TWO 0.1

/* ---- causes/failures/hang ---- */

/* A job must have hung in this many pipelines. */
#define HANG_PIPELINES_LEAST 2
/* The timeout that is advised is this many times a job's slowest passes. */
#define HANG_HEADROOM 1.5

/* ---- causes/failures/infrastructure ---- */

/* A finding, and a bad runner, need this many errors. */
#define INFRASTRUCTURE_ERRORS_LEAST 3
/* They must be this share of the attempts. */
#define INFRASTRUCTURE_RATE_LEAST 0.002
/* This many errors are enough at any rate. */
#define INFRASTRUCTURE_ERRORS_MANY 10
/* A bad runner fails this many times as often as the others of its class. */
#define INFRASTRUCTURE_BAD_FACTOR 3
/* The chance that some good runner of a class is called bad. */
#define INFRASTRUCTURE_BAD_CHANCE 0.01
/* The chance that a steady rate is said to have changed. */
#define INFRASTRUCTURE_FALSE_ALARM 0.005
/* Runners that have missed this many of their usual turns, and a day, are gone. */
#define INFRASTRUCTURE_ABSENT_TURNS 10

/* ---- causes/failures/mishap ---- */

/* The chance that a steady rate of flakes or hangs is said to have changed. */
#define WASTE_FALSE_ALARM 0.005
/*
 * After the commit that caused flakes or hangs, this share of merge requests' runs still lack it.
 */
#define MISHAP_STALE_SHARE 0.5
/* Before it, this share already have them, such as the merge request that introduces them. */
#define MISHAP_OWN_SHARE 0.05
/* A scheduled workflow that has missed this many of its runs is gone. */
#define WASTE_MISSED_SCHEDULES 3

/* ---- capacity ---- */

/* A class is studied over this many milliseconds up to its server's latest pipeline. */
#define CAPACITY_WINDOW_MS (28 * MS_PER_DAY)
/* It needs this many jobs in them. */
#define CAPACITY_JOBS_LEAST 50
/* Its queue is judged by this quantile. */
#define CAPACITY_QUANTILE 0.95
/* More runners have stopped helping once that is within this many seconds of its least. */
#define CAPACITY_SECONDS 30
/* A class is worth a study if this share of its pipelines had a job that waited so long. */
#define CAPACITY_WAITING_SHARE 0.02
/* This quantile of the waits is what it takes to start on a free runner. */
#define CAPACITY_PROMPT_QUANTILE 0.1
/* The window is cut into at least this many intervals, each from an hour to a day long. */
#define CAPACITY_INTERVALS 14
/*
 * A pool was full in an interval if its peak explains this many long waits, and half of them all.
 */
#define CAPACITY_FULL_WAITS 2
/* It has a size once it was full at the same peak in this many intervals. */
#define CAPACITY_FULL_INTERVALS 3
/* The replay at that size must give the recorded queue within this factor. */
#define CAPACITY_FIT_FACTOR 1.5
/* Runners are steady if those that stayed through the window took this share of the jobs. */
#define CAPACITY_STEADY_SHARE 0.8
/* A pool is too large if this share of it would be enough, */
#define CAPACITY_SPARE_SHARE 0.75
/* and would add at most this share to people's wait. */
#define CAPACITY_SPARE_WAIT 0.02
/* Fewer runners than this are not worth trimming. */
#define CAPACITY_SPARE_LEAST 4
/* Moving bots and schedules is advised if it leaves at most this share of the avoidable wait. */
#define CAPACITY_MOVED_SHARE 0.25
/* Long waits are alike, as start-up times are, if most lie within this factor of each other. */
#define CAPACITY_ALIKE_FACTOR 3
/* They come all day if the hours that have them have this share of the jobs. */
#define CAPACITY_ALL_DAY_SHARE 0.85

/* ---- causes/runners/busy_hours ---- */

/* Busy hours are at most this many of the day. */
#define BUSY_HOURS_MOST 14
/* A day is busy if its wait in those hours is this many times that in the others. */
#define BUSY_HOURS_DAY_FACTOR 2
/* This share of the days must be busy; weekends seldom are. */
#define BUSY_HOURS_DAYS_SHARE (2.0 / 3)
/* Fewer calm days than this, at either end of the history, do not bound the finding. */
#define BUSY_HOURS_CALM_DAYS 3
/* A class needs this many busy days. */
#define BUSY_HOURS_DAYS 4
/* Its typical wait in those hours must be this many times that in the others. */
#define BUSY_HOURS_FACTOR 2.5
/* It must also be this many seconds longer. */
#define BUSY_HOURS_SECONDS 30
/* The standard errors by which it must differ, as the best of all windows and runs of days. */
#define BUSY_HOURS_Z 5.5
/* Some jobs alone need this many times the days and the factor: among many, some peak by chance. */
#define BUSY_HOURS_PARTIAL 2
/* They need this many standard errors. */
#define BUSY_HOURS_PARTIAL_Z 7
/* Runs that nobody waits for fill the runners if they take this share of their time. */
#define BUSY_HOURS_FILLED_SHARE 0.5

/* ---- causes/runners/outage ---- */

/*
 * A job that fails without starting, in fewer seconds, had another reason than the lack of a
 * runner.
 */
#define OUTAGE_DROPPED_AFTER 600
/* An attempt is stranded if it waits this many seconds. */
#define OUTAGE_STRANDED_AFTER 1800
/* It must also wait this many times the upper quartile of waits. */
#define OUTAGE_STRANDED_FACTOR 10
/* It is an outage if nothing starts for this many milliseconds. A shorter lull does not end one. */
#define OUTAGE_STALL_MS MS_PER_HOUR
/* This many pipelines must have been stranded meanwhile. */
#define OUTAGE_STALLED_PIPELINES 3
/* Jobs that have not run again after this many milliseconds were abandoned. */
#define OUTAGE_GONE_MS (3 * MS_PER_DAY)
/* A pipeline is charged to an outage if it waited this many times the usual. */
#define OUTAGE_CHARGED_FACTOR 3
/* It must have waited this many seconds beyond that. */
#define OUTAGE_CHARGED_SECONDS 60

/* ---- causes/runners/pool ---- */

/* A project's queue is compared with itself if it has this many pipelines on each side. */
#define POOL_SIDE_LEAST 4
/* It then takes part in a finding only if its typical wait changed by this factor. */
#define POOL_QUEUE_FACTOR 1.4
/*
 * Waits were shifted, not scaled, if the longer ones' levels have less than this of the
 * variance.
 */
#define POOL_SHIFTED_VARIANCE 0.5

/* ---- causes/runners/queues ---- */

/* A wait of fewer seconds is not notable. */
#define QUEUES_NOTABLE_WAIT 10
/* A family is searched on its own if it had this many notable waits. */
#define QUEUES_NOTABLE_LEAST 6

/* ---- causes/runners/shortage ---- */

/* The chance of a false alarm in all classes together, and again in one project's jobs. */
#define SHORTAGE_FALSE_ALARM 0.001
/* The typical wait must change by this factor. */
#define SHORTAGE_FACTOR 1.5
/* It must also change by this many seconds. */
#define SHORTAGE_SECONDS 10
/* A creep is measured from its first samples: at least this many, and one in this many. */
#define SHORTAGE_CREEP_BASE 8
/* A surge lifts the wait by this factor; for some jobs alone, whose waits are few, by twice it. */
#define SHORTAGE_SURGE_FACTOR 4
/* It also adds this many seconds. */
#define SHORTAGE_SURGE_SECONDS 60
/* It has this many samples, and as many before it. */
#define SHORTAGE_SURGE_SAMPLES 10
/* It lasts this many milliseconds, so that it is not just one day's peak. */
#define SHORTAGE_SURGE_MS MS_PER_DAY
/* Two things coincide within this many samples, and this many show that a surge has ended. */
#define SHORTAGE_NEAR_SAMPLES 3

/* ---- causes/runners/tail ---- */

/* The tail is the wait that this share of the pipelines stay below. */
#define TAIL_QUANTILE 0.95
/* One hour's pipelines count as this many at most, since they stand in the same queue. */
#define TAIL_HOUR_WEIGHT 3
/* Long waits must have come on this many days, and the baseline must be as long. */
#define TAIL_DAYS 4

/* ---- causes/shape/layout ---- */

/* The chance that one steady trait of a family is said to have changed. */
#define LAYOUT_FALSE_ALARM 0.0005
/* A trait's share of the pushes must change by this factor... */
#define LAYOUT_FACTOR_LEAST 3
/* ...and reach this on one side, unless a job was added or removed altogether. */
#define LAYOUT_SHARE_LEAST 0.5
/* A shape that both began and ended must have lasted for this many pushes. */
#define LAYOUT_EPISODE_LEAST 8
/* A job that is queued within this many seconds of another's end was waiting for it. */
#define LAYOUT_PROMPT_SECONDS 15
/* To follow another job, a job must wait for it in this share of its runs. */
#define LAYOUT_BLOCKED_SHARE 0.2
/* This many runs on each side of a change give its medians. */
#define LAYOUT_NEAR_RUNS 30

/* ---- causes/shape/shape ---- */

/* A change of shape matters if it moves a push's wait by this many seconds... */
#define SHAPE_WAIT_LEAST 15
/* ...and by this share. */
#define SHAPE_WAIT_SHARE 0.03
/* It also matters if it moves a push's runner time by this many seconds... */
#define SHAPE_RUNNER_LEAST 60
/* ...and by this share. */
#define SHAPE_RUNNER_SHARE 0.1
/* Work moved between two jobs if one lost what the other gained, to within this factor. */
#define SHAPE_MOVED_FACTOR 2
/* The balance of moved work is noise below this share of that work. */
#define SHAPE_MOVED_NOISE 0.15
/* A change is priced by this many pushes on each side. */
#define SHAPE_NEAR_PUSHES 30

/* ---- causes/slower/added_time ---- */

/* With fewer runs before a change, a kind of branch is compared with the one that shows it. */
#define ADDED_BASELINE_RUNS 5
/* A run is charged at most this multiple of the typical change. The rest is noise. */
#define ADDED_HEADROOM 1.25
/* A kind of branch that shows less than this share of a change is not charged. */
#define ADDED_ELSEWHERE_SHARE 0.2

/* ---- causes/slower/event ---- */

/* Changes off the default branch have one cause if they came within this time. */
#define EVENT_APART_MS (MS_PER_DAY / 2)
/* The same, for jobs of one family. */
#define EVENT_FAMILY_APART_MS (3 * MS_PER_DAY)
/*
 * Changes on the default branch have one cause if a common commit loses at most this much log
 * likelihood.
 */
#define EVENT_JOIN_LOSS 5
/* In placing the commit, one job counts against the others by this much at most. */
#define EVENT_VOTE_MOST 12
/* By chance alone, each further job may count against the right commit by this much. */
#define EVENT_DISSENT 2
/* One job counts for or against a ramp by this much at most, about as much as a clean step does. */
#define EVENT_RAMP_VOTE_MOST 4
/* Shards may be on one ramp if fewer runs than this lie between their ranges. */
#define EVENT_RAMP_GAP_RUNS 8
/* A commit that renames a job or moves it to other runners gains this log likelihood. */
#define EVENT_RENAME_GAIN 5
/* The chance of falsely adding one of a family's other jobs to a finding. */
#define EVENT_FAMILY_ALARM 0.05
/* The same for all of the workflow's other jobs. */
#define EVENT_OTHER_ALARM 0.01

/* ---- causes/slower/shared_slowdown ---- */

/* A change in most jobs of this many projects at one time is not caused by their commits. */
#define SHARED_SLOWDOWN_PROJECTS 3
/* The same holds for one step, if it changed within this time in each. */
#define SHARED_SLOWDOWN_STEP_MS MS_PER_DAY
/* And by as many seconds, to within this factor. */
#define SHARED_SLOWDOWN_STEP_FACTOR 2

/* ---- causes/slower/shift ---- */

/* Other branches pick up a change of the default branch within this time. */
#define SHIFT_SPREAD_MS (21 * MS_PER_DAY)
/* By chance they may seem to have it this much earlier. */
#define SHIFT_EARLY_MS (3 * MS_PER_DAY)
/* A weak sign on the default branch counts if it is at most this much older than theirs. */
#define SHIFT_TRACE_MS (7 * MS_PER_DAY)
/* No commit is blamed for what other branches surely had this much earlier. */
#define SHIFT_AHEAD_MS (MS_PER_DAY / 8)
/* The weight left for a commit that came before other branches showed the change. */
#define SHIFT_EARLIER_CHANCE 0.03
/* The same for one from after they showed it. */
#define SHIFT_LATER_CHANCE 0.003
/* What other branches show for less than this is no finding. */
#define SHIFT_EPISODE_MS MS_PER_DAY
/* The chance of a false match, when the default branch is searched for their change. */
#define SHIFT_CONFIRM_ALARM 0.05
/* That search compares this many runs on each side. */
#define SHIFT_CONFIRM_RUNS 200
/* A step's change matters if it is this share of its job's duration. */
#define SHIFT_STEP_SHARE 0.05
/* And this many seconds. */
#define SHIFT_STEP_SECONDS 10
/* A step is named if it holds over this share of its job's change. */
#define SHIFT_BLAMED_STEP_SHARE 0.5
/* Over this share, it was merely not reported on one side. */
#define SHIFT_BLAMED_STEP_MOST 1.5
/* The runner's outer section grows with any step inside it, so its share counts for this much. */
#define SHIFT_SCRIPT_WEIGHT 0.7
/* The chance of falsely deciding that a step's work only moved within its job. */
#define SHIFT_RESHAPED_ALARM 0.01
/* The rest of the job must then change the other way by as much, within this factor. */
#define SHIFT_RESHAPED_FACTOR 1.5
/* A step is gone once it has been missing this many times in a row where it was due. */
#define SHIFT_STEP_GONE_RUNS 5
/* It takes this many scheduled runs, each after a push, to tell whether they do other work. */
#define SHIFT_SCHEDULE_PAIRS_LEAST 3
/* The chance of a false slowdown in a steady project. The real rate is two thirds of this bound. */
#define SHIFT_FALSE_ALARM 0.012
/* Of that chance, a job's series off the default branch gets this much of what one on it gets. */
#define SHIFT_WEIGHT_ELSEWHERE 0.3
/* A cache's series gets this much of what its job's gets. */
#define SHIFT_WEIGHT_CACHE 0.5
/* And a step's this much. */
#define SHIFT_WEIGHT_STEP 0.05

/* ---- causes/slower/slow_runners ---- */

/* The chance that slow runs fall on some runners by luck. */
#define SLOW_RUNNERS_FALSE_ALARM 0.001
/* The other runners need this many runs on each side to show that they are as fast as before. */
#define SLOW_RUNNERS_RUNS_LEAST 5

/* ---- causes/unexplained ---- */

/* A part of a rise in the mean wait is large from this share of the earlier mean... */
#define UNEXPLAINED_SHARE_LEAST 0.15
/* ...and from this many seconds. */
#define UNEXPLAINED_SECONDS_LEAST 30
/* The chance that a steady wait is said to have risen, and again that the part is said to. */
#define UNEXPLAINED_FALSE_ALARM 0.002

/* ---- tests ---- */

/* It is an outage if more than this share of an attempt's tests fail, and at least this many; */
#define TESTS_OUTAGE_SHARE 0.5
#define TESTS_OUTAGE_LEAST 2
/* or if more would be flakes than this many, plus this many times the job's usual number. */
#define TESTS_OUTAGE_FLAKES 4
#define TESTS_OUTAGE_FACTOR 3
/* This many runs show that number. */
#define TESTS_USUAL_RUNS 10

/* A finding names a test that flaked in this many of its pipelines. */
#define TESTS_NAMED_FLAKES 2
#define TESTS_NAMED_MOST 20
/* A flake counts as known for this long. */
#define TESTS_KNOWN_MS (30 * MS_PER_DAY)

/* This many of a project's tests are searched for a change in their time. */
#define TESTS_SEARCHED 50
/* The chance of a false alarm among all tests of one steady project. */
#define TESTS_FALSE_ALARM 0.01
/* This many tests of an attempt show how fast its runner was. */
#define TESTS_PACE_LEAST 3
/* A finding names a test that holds this share of the change in its jobs. */
#define TESTS_NAMED_SHARE 0.2
/* The finding of a test that moves replaces those of which it holds this share. */
#define TESTS_REPLACES_SHARE 0.5
/* A test moves between shards if less than this share of its slow runs are in any one. */
#define TESTS_SETTLED_SHARE 0.8
/* A test is gone once its job has run without it for this long. */
#define TESTS_GONE_MS MS_PER_DAY

/* ---- waste ---- */

/* A merge request's run that begins this long after its branch's was caused by opening it. */
#define TWINS_TOGETHER_MS 60000
/* This many runs that a newer push canceled show that canceling is automatic... */
#define CURE_CANCELED_LEAST 3
/* ...if they are this share of those that were replaced. */
#define CURE_CANCELED_SHARE 0.2
/* A merge queue rebuilds an entry within this time of the failure ahead of it. */
#define ENTRIES_REBUILD_MS 120000
/* How far back to look for the builds ahead of one. GitHub builds at most 100 at once. */
#define ENTRIES_AHEAD_MAX 300

/* ---- findings/lost ---- */

/* A finding that the search has lost is over after at least this many runs that are as before. */
#define LOST_END_RUNS 8
/* The chance that luck alone makes those runs look so much better than the ones before them. */
#define LOST_FALSE_END 0.001

/* ---- report/compare ---- */

/* The chance that what has not changed is called better or worse. */
#define COMPARE_FALSE_ALARM 0.02

/* ---- report/whatif ---- */

/* The chance that a job or a class which is still in use is taken to be gone. */
#define WHATIF_FALSE_GONE 0.001
/* It must also have been absent for this many times its longest earlier absence. */
#define WHATIF_GONE_GAPS 2
/* Shards are uneven if the slowest takes this many times the others' mean. */
#define WHATIF_UNEVEN_FACTOR 1.25
/* They are judged by this many of their latest passes. */
#define WHATIF_SHARD_RUNS 15
/* A what-if is listed if it saves a push this many seconds. */
#define WHATIF_SAVING_LEAST 1
/* A shard needs this many passes, and a cache this many runs that hit and as many that missed. */
#define WHATIF_RUNS_LEAST 3

/* ---- live/beside_usual ---- */

/* A cache is blamed if this much more of its lookups missed than usually do. */
#define BESIDE_USUAL_MISSED_SHARE 0.25
/* A step is blamed if it has more than this share of its job's delay. */
#define BESIDE_USUAL_STEP_SHARE 0.5

/* ---- live/delays ---- */

/* A smaller difference from the usual wait is not mentioned. */
#define DELAYS_LEAST_SECONDS 10
/* Nor is one below this share of it. */
#define DELAYS_LEAST_SHARE 0.05
/* A further delay is named if it is this share of the largest. */
#define DELAYS_NAMED_SHARE 0.2

/* ---- live/estimate ---- */

/* A running job is late beyond this many times its usual, plus the margin. */
#define LATE_RUN_FACTOR 2
/* That margin. */
#define LATE_RUN_MARGIN_SECONDS 60
/* It must also be beyond this many times its 90th percentile. */
#define LATE_RUN_P90_FACTOR 1.5
/* This many times the usual is late however much the job varies. */
#define LATE_EXTREME_FACTOR 8
/* But not before this. */
#define LATE_EXTREME_LEAST_SECONDS 10
/* A long wait in the queue is late beyond this many times its 90th percentile. */
#define LATE_QUEUE_P90_FACTOR 3

/* ---- notify/allowance ---- */

/* A destination is sent at most this many notices a day about old problems. */
#define ALLOWANCE_PER_DAY 10

/* ---- notify/late ---- */

/* A job that becomes late within this time of the last one shares its cause. */
#define LATE_ONE_CAUSE_MS (3 * INT64_C(3600000))
/* This many late jobs are one outage, however long ago the last one joined. */
#define LATE_OUTAGE_JOBS 10
/* This many families that hang together have a cause outside them. */
#define LATE_COMMON_HANG_FAMILIES 3
/* A job that has had a notice gets no other for this long. */
#define LATE_QUIET_DAYS 7

/* ---- notify/news ---- */

/* A problem is old if it began this long before the latest run. */
#define NEWS_OLD_MS (14 * MS_PER_DAY)
/* While a backfill runs, a finding with no run this recent waits: its end may be yet to come. */
#define NEWS_BACKFILL_RECENT_MS MS_PER_DAY

/* ---- notify/overdue ---- */

/* No notice is sent about a job that has run for less. */
#define OVERDUE_RUN_LEAST_SECONDS 300
/* Nor for less than this many times its longest recent pass. */
#define OVERDUE_RUN_LONGEST_FACTOR 1.5
/* A running job is overdue at this many times its usual. */
#define OVERDUE_SHORT_JOB_FACTOR 8
/* Or at this many times, plus the margin. */
#define OVERDUE_LONG_JOB_FACTOR 3
/* That margin. */
#define OVERDUE_LONG_JOB_MARGIN_SECONDS 1800
/* A late queued job is overdue after this, while no runner of its class is busy. */
#define OVERDUE_IDLE_QUEUE_SECONDS 600
/* With no busy runner, this long a wait is late even where long waits are usual. */
#define OVERDUE_STALLED_SECONDS 900
/* It must also be this many times the shortest recent wait. */
#define OVERDUE_STALLED_FACTOR 3
/* Behind other jobs, it is overdue at this many times its longest recent wait. */
#define OVERDUE_BUSY_QUEUE_FACTOR 4
/* But not before this. */
#define OVERDUE_BUSY_QUEUE_LEAST_SECONDS 1800
/* And always after this. */
#define OVERDUE_BUSY_QUEUE_MAX_SECONDS 7200
/* A job's last webhook counts as lost after this, plus a multiple of its usual time. */
#define OVERDUE_LOST_SECONDS (12 * 3600)
/* That multiple. */
#define OVERDUE_LOST_FACTOR 4

/* ---- comments/baseline ---- */

/* Other merge requests set the scale once this many have passed. */
#define BASELINE_REQUESTS_LEAST 5
/* A job is standard if this share of the recent comparable pipelines has it. */
#define BASELINE_STANDARD_SHARE 0.9
/* This many pipelines are recent. */
#define BASELINE_RECENT_PIPELINES 20

/* ---- comments/merge_request_slowdown ---- */

/* A job is new if this many earlier merge requests passed without it. */
#define COMMENT_REQUESTS_FOR_NEW 2
/* A run of this many times the usual is a stall. */
#define COMMENT_STALL_FACTOR 2
/* Shorter jobs do not show whether a project's jobs stall. */
#define COMMENT_STALL_JOB_SECONDS 60
/* A lone run far from the critical path must beat the worst stall by this factor. */
#define COMMENT_BEYOND_WORST_FACTOR 1.5
/* A job is far from the critical path if it can take this share longer unnoticed. */
#define COMMENT_SLACK_SHARE (1.0 / 3)
/* A job that was named stays a cause while this share of its slowdown is left. */
#define COMMENT_REMAINING_SHARE (1.0 / 3)
/* A slowdown is gone below this share of `min_added`. */
#define COMMENT_GONE_SHARE 0.5
/* A further cause is named if it adds this share of what the largest does. */
#define COMMENT_NAMED_SHARE 0.1

/* ---- comments/variation ---- */

/* A job with fewer known runs is not examined. */
#define VARIATION_RUNS_LEAST 5
/* With fewer, one slow run is no evidence. */
#define VARIATION_CLEAR_RUNS_LEAST 10
/* This many runs show the shape of the distribution. */
#define VARIATION_RUNS_MANY 30
/* This many of a merge request's latest runs are weighed together. */
#define VARIATION_RUNS_TOGETHER 6
/* Together they must be less likely than this. */
#define VARIATION_CHANCE_MAX 0.001
/* No run counts as less likely, so that one stall cannot make an ordinary run significant. */
#define VARIATION_CHANCE_LEAST 0.008
/* The least spread. These are differences of logarithms, so 0.02 is about 2%. */
#define VARIATION_SPREAD_LEAST 0.02
/* A run stands out from this many spreads above the middle. */
#define VARIATION_SPREADS 4
/* Runs this close are equal. */
#define VARIATION_SAME 0.02
/* Runs this close are alike. */
#define VARIATION_NEAR 0.07
/* A run is slower from this difference on. */
#define VARIATION_SLOWER 0.1
/* A lone run must be this far above the next faster one. */
#define VARIATION_BEYOND 0.15
/* This far above all others, it counts even in a job with stray slow runs. */
#define VARIATION_FAR_BEYOND 0.4
/* A gap between two usual durations begins this far above the middle. */
#define VARIATION_GAP_FROM 0.34
/* This share of the runs must lie above the gap. */
#define VARIATION_GAP_SLOWER_SHARE 0.04
/* And at least this many, for each stray among them too. */
#define VARIATION_GAP_SLOWER_LEAST 3
/* One stray slow run is excused in this many. */
#define VARIATION_RUNS_PER_STRAY 100
/* A duration that only this many runs have had is new to the branch. */
#define VARIATION_NOVEL_MAX 2
