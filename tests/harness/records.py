"""Reads the records of finished pipelines, as docs/storage.md describes them."""

COLUMNS = {
    "attempts": "id:id name:text started finished queued runner:text runner_id:id created"
                " stage:text flags result enqueued runner_class:text needs:text"
                " failure_reason:text failed_step:text run version progress awaited"
                " environment:text detail:bytes",
    "steps": "job:id name:text kind duration start hits misses saving unknown pushed"}
NAMES = {table: [each.partition(":")[0] for each in columns.split()]
         for table, columns in COLUMNS.items()}
TYPES = {table: [each.partition(":")[2] for each in columns.split()]
         for table, columns in COLUMNS.items()}


class _Reader:
    def __init__(self, record):
        self.record, self.at, self.texts = record, 0, [None]

    def number(self):
        number = shift = 0
        while True:
            byte = self.record[self.at]
            self.at += 1
            number |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                return number

    def bytes(self):
        size = self.number()
        self.at += size
        return self.record[self.at - size:self.at]

    def text(self):
        index = self.number()
        if index == len(self.texts):
            self.texts.append(self.bytes())
            assert self.number() == 0
        return self.texts[index]

    def cell(self, kind, before):
        if kind == "bytes":
            return self.bytes() or None
        text = self.text() if kind else None
        if kind == "text":
            return None if text is None else text.decode()
        if text is not None:
            return text
        change = self.number()
        return (before if isinstance(before, int) else 0) + (change >> 1 ^ -(change & 1))

    def rows(self, table, count):
        row = [0 if kind in ("", "id") else None for kind in TYPES[table]]
        for _ in range(count):
            changed = self.number()
            row = [self.cell(kind, row[n]) if changed >> n & 1 else row[n]
                   for n, kind in enumerate(TYPES[table])]
            yield row


def _packed(database):
    """Each table's rows in all records, with the pipeline's key in front."""
    rows = {table: [] for table in COLUMNS}
    if "record" not in (name for _, name, *_ in database.execute("PRAGMA table_info(pipelines)")):
        return rows
    for key, record in database.execute("SELECT key, record FROM pipelines WHERE record NOTNULL"):
        reader = _Reader(record)
        for table, count in zip(COLUMNS, (reader.number(), reader.number())):
            rows[table] += [(key, *row) for row in reader.rows(table, count)]
        assert reader.at == len(record)
    return rows


def _insert(database, table, rows):
    database.executemany(f"INSERT INTO {table} (pipeline, {', '.join(NAMES[table])})"
                         f" VALUES (?{', ?' * len(NAMES[table])})", rows)


def show_as_rows(database):
    """For this connection, the two tables also hold what is packed. It changes no file."""
    database.execute("BEGIN")
    for table, rows in _packed(database).items():
        if rows:
            (layout,), = database.execute("SELECT sql FROM sqlite_master WHERE name = ?", (table,))
            database.execute(layout.replace("CREATE TABLE", "CREATE TEMP TABLE"))
            database.execute(f"INSERT INTO temp.{table} SELECT * FROM main.{table}")
            _insert(database, table, rows)


def unpack(database):
    """Turns all records into rows, for a test to change."""
    with database:
        for table, rows in _packed(database).items():
            _insert(database, table, rows)
        database.execute("UPDATE pipelines SET record = NULL WHERE record NOTNULL")
