"""Long PT traces of a real program, made with Valgrind, and libipt's reading of them."""

from pathlib import Path

from harness import build, run
from perf_file import PerfFile, build_id

# Each round has other data and another size, so that the path does not repeat.
ROUND = """
create table t{n}(id integer primary key, name text, kind int, price real);
with recursive c(x) as (select 1 union all select x + 1 from c where x < {rows})
  insert into t{n} select x, printf('%x-%d', x * 2654435761 % 1000003, {n}), x * x % 37,
    x * 7919 % 1009 / 7.0 from c;
create index i{n} on t{n}(name);
select kind, count(*), avg(price), max(name) from t{n} group by kind order by 3;
select count(*) from t{n} a join t{n} b on a.kind = b.id where a.name like '%{n}a%';
select json_group_array(json_object('n', upper(name))) from t{n} where id % 5 = {n} % 5;
select sum(price) over (partition by kind order by name) from t{n} limit 200;
update t{n} set name = replace(name, 'a', 'bc') where kind < {n} % 37;
delete from t{n} where price > 100;
"""


def record_sqlite(folder: Path, size: int) -> None:
    script = folder / "workload.sql"
    script.write_text("".join(ROUND.format(n=n, rows=100 + 37 * n) for n in range(200)))
    encoder = build("hwtrace/valgrind_to_pt.c", "-O2", "-D_GNU_SOURCE",
                    *run("pkg-config", "--cflags", "--libs", "capstone").stdout.split())
    maps = run(encoder, size, folder / "trace", "sqlite3", ":memory:", f".read {script}",
               timeout=3600).stdout
    (folder / "maps").write_text(maps)


class RealTrace:
    """What record_sqlite() left in a folder."""

    def __init__(self, folder: Path) -> None:
        self.raw = folder / "trace"
        self.code: list[tuple[Path, int, int, int]] = []  # file, offset, size, address
        for fields in map(str.split, (folder / "maps").read_text().splitlines()):
            if fields[1] == "r-xp" and fields[-1].startswith("/") and "lackey" not in fields[-1]:
                start, end = (int(edge, 16) for edge in fields[0].split("-"))
                self.code.append((Path(fields[-1]), int(fields[2], 16), end - start, start))

    def perf_file(self, repeats: int = 1, first_bytes: int | None = None) -> PerfFile:
        file = PerfFile()
        for path, offset, size, address in self.code:
            file.map_range(path, address, size, offset, build_id(path))
        file.trace(self.raw.read_bytes()[:first_bytes] * repeats)
        return file

    def libipt_command(self) -> list[object]:
        """Prints how many instructions ran."""
        program = build("hwtrace/libipt_blocks.c", "-O2", "-lipt")
        return [program, self.raw, *(word for part in self.code for word in part)]
