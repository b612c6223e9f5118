"""Our listings against what the vendor's kernel source issued when it was run against recording stubs.

Both become lines in the recordings' notation. Each pipe must do the same work on the same addresses, behind the same
work of the other pipes, with barriers in the same places. Flag ids, addresses in UB and the mailbox's own traffic may
differ.
"""

import csv
import re
from collections import Counter, defaultdict

from product import cubesim, reference

# The vendor's source is at fault in these, and docs/reference/schedule.md says how.
NOT_COPIED = {"pertoken_general_x1_nz": {"MTE2"}, "pertoken_opt_two_rows": {"FIX", "MTE2"}}

SHORT_NAMES = {"x2Scale": "scale", "x1Scale": "token", "workspace": "ws", "'": "", " by ": "/", " to ": ">"}
SHORT_NAMES |= {"bfloat16": "bf16", "float16": "f16", "float32": "f32", "int32": "i32", "int8": "i8"}
NOTES = {"bypass L2": "nol2", "atomic": "add"}
GLOBAL = ("load", "rows2nz", "store", "sums", "xset", "xwait")


def copy(target, source, single, bursts, size, target_pitch, source_pitch):
    bursts, size, target_pitch, source_pitch = bursts or 1, size or single, target_pitch or 0, source_pitch or 0
    local = source if "+" in target else target
    place = f" @ {local[3:]}" if local.startswith("L1") else ""
    if "+" in source:
        return f"MTE2 load {source} {local[:2]} {bursts} {size} {source_pitch} {target_pitch}{place}"
    if "+" in target:
        return f"MTE3 store {target} {local[:2]} {bursts} {size} {target_pitch} {source_pitch}{place}"
    return f"{'MTE3' if place else 'V'} move {local[:2]} {int(bursts) * int(size)}{place and place + ' ' + source[3:]}"


def vector(name, types, repeats, lanes):
    return f"V {name.lower()} {types or ''} {int(repeats) * ((int(lanes) + 63) // 64)}"


# For each N, a group that holds a number. A text is filled in with the groups, and a function is called with them.
NOTATION = {
    r"SCALAR |LOAD |X\w+ .*requested": "",
    r"SET (\w+)>(\w+) N": "{0} set {1} {2}",
    r"WAIT (\w+)>(\w+) N": "{1} wait {0} {2}",
    r"SYNC (\w+)>(\w+) N": "{0} sync {1} {2}",
    r"BAR all": "S bar all",
    r"BAR (\w+)": "{0} bar",
    r"XSET (\w+)": "{0} xset",
    r"XWAIT": "S xwait",
    r"COPY (\S+) <- (\S+), (?:N B|N x N B, pitch N <- N)": copy,
    r"ND2NZ L1:N <- (\S+), 1 rows x N B, pitch \d+, height N": "MTE2 rows2nz {1} 1 {2} 0 {3} @ {0}",
    r"ND2NZ L1:N <- (\S+), N rows x N B, pitch N, height N": "MTE2 rows2nz {1} {2} {3} {4} {5} @ {0}",
    r"FILL L1:N <- 0, N": "MTE2 fill {1} @ {0}",
    r"LOAD3D L0A:N <- L1:N, N x N from \(N, N\), height N": "MTE1 window {2} {3} @ {0} {1} {4} {5} {6}",
    r"LOAD2D L0(.):N <- L1:N, repeat N, stride N, gap N": "MTE1 tiles {0} {3} {4} {5} 0 @ {1} {2}",
    r"LOAD2DT L0(.):N <- L1:N, repeat N, stride N, gap N, pair gap N": "MTE1 turn {0} {3} {4} {5} {6} @ {1} {2}",
    r"LOAD2DT L0(.):N <- L1:N, repeat N, stride N, gap N": "MTE1 turn {0} {3} {4} {5} 0 @ {1} {2}",
    r"LOAD_BT .* L1:N, N": "MTE1 table {1} @ {0}",
    r"LOAD_FB .* L1:N, N": "FIX table {1} @ {0}",
    r"MMAD L0C:N <- L0A:N, L0B:N, mN nN kN, init (\w+), unit flag N": "M mmad {3} {4} {5} {6} {7} @ {0} {1} {2}",
    r"MMAD L0C:N <- L0A:N, L0B:N, mN nN kN, init (\w+)": "M mmad {3} {4} {5} {6} 0 @ {0} {1} {2}",
    r"FIXPIPE (\S+) <- L0C:N, N x N, pitch N B, ([\w/]+), unit flag": "FIX sums {0} {2} {3} {4} {5} 3 @ {1}",
    r"FIXPIPE (\S+) <- L0C:N, N x N, pitch N B, ([\w/]+)": "FIX sums {0} {2} {3} {4} {5} 0 @ {1}",
    r"BIAS2C L0C:N <- \S+ N fractals, gap N": "V bias2c {1} {2} @ {0}",
    r"C2UB .* L0C:N, N x N, ([\w/]+)": lambda at, rows, columns, how: f"V c2ub {int(rows) * int(columns)} {how} @ {at}",
    r"GATHER": "V gather",
    r"(\w+) .*?(?:(\w+>\w+), )?N x N lanes": vector,
}
PATTERNS = [(re.compile(re.sub(r"(?<![A-Z2])N(?![A-Z])", r"(\\d+)", key)), form) for key, form in NOTATION.items()]


def in_notation(line):
    line = " ".join(line.split())
    for long, short in SHORT_NAMES.items():
        line = line.replace(long, short)
    found, form = next((pattern.match(line), form) for pattern, form in PATTERNS if pattern.match(line))
    work, at, place = (form(*found.groups()) if callable(form) else form.format(*found.groups())).partition("@")
    return [*work.split(), *(short for long, short in NOTES.items() if long in line), *at, *place.split()]


def listed_cores(options, group):
    cores = {}
    for line in cubesim(f"tiling {options} --listing {group}").stdout.splitlines():
        if header := re.fullmatch(r"core\d+(?:\.cubecore0|\.veccore(\d))?:", line):
            # Conversions come before the matmul's launch, or have no cube core.
            stream = []
            name = f"v{group}.{header[1]}" if header[1] else f"c{group}"
        elif re.match(r"[A-Z][A-Z\d_]+ ", line) and (words := in_notation(line)):
            stream.append(words)
            if "mmad" in words or name.startswith("v"):
                cores[name] = stream
    return cores


def recorded_cores(text):
    cores = defaultdict(list)
    for core, *words in (line.split() for line in text.splitlines() if line[0] != "#" and line[-1] != "!"):
        placed = (words[0] != "V" or words[1] in ("bias2c", "c2ub")) and "UB" not in words and words[1][0] != "x"
        cores[core].append(words[: words.index("@")] if "@" in words and not placed else words)
    return cores


def work_by_pipe(stream):
    """Each pipe's instructions, with how many of every other pipe's it waits for, and whether it follows a barrier."""
    work, known, flags, barred = defaultdict(list), defaultdict(Counter), defaultdict(list), set()

    def drained(pipe):
        return known[pipe] | known["S"] | Counter({each: len(work[each]) for each in (pipe, "S")})

    for pipe, kind, *fields in stream:
        if kind == "set":
            flags[(pipe, *fields)].append(drained(pipe))
        elif kind == "wait":
            known[pipe] |= flags[fields[0], pipe, fields[1]].pop(0)
        elif kind == "sync":
            known[fields[0]] |= drained(pipe)
        elif kind == "bar" and fields:
            for each in list(work):
                known["S"] |= drained(each)
        elif kind == "bar":
            barred.add(pipe)
        else:
            awaited = {other: count for other, count in drained(pipe).items() if other != pipe}
            work[pipe].append((kind, fields, awaited, pipe in barred))
            barred.discard(pipe)
    return work


def test_every_pipe_does_what_the_vendors_does():
    folder = reference("recordings")
    cases = list(csv.DictReader((folder / "cases.csv").read_text().splitlines()))
    assert len(cases) >= 46
    differences = {}
    for case in cases:
        recorded = recorded_cores((folder / "streams" / f"{case['case']}.txt").read_text())
        listed = {}
        for group in {re.search(r"\d+", core)[0] for core in recorded}:
            listed |= listed_cores(case["options"], group)
        for core, theirs in recorded.items():
            ours = [words for words in listed[core] if case["keeps"] == "all" or words[1] in GLOBAL]
            expected, found = work_by_pipe(theirs), work_by_pipe(ours)
            for pipe in {*expected, *found}:
                if expected[pipe] != found[pipe]:
                    differences.setdefault(case["case"], set()).add(pipe)
    assert differences == NOT_COPIED
