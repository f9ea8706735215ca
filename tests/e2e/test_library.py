"""libconvene as a C programmer gets it: installed, found with pkg-config, and linked into a program."""

import os
import re
import subprocess
import tempfile
import uuid
from pathlib import Path

from harness import ADMIN, CONVENE, HOST, PANEL, Case, agent, says

TOP = Path(__file__).parents[2]
TOUR = TOP / "tests/library/tour.c"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
ANALYSTS = [agent(f"analyst{number}", "analysis") for number in (1, 2, 3)]


def output_of(*command, **environment):
    inherited = {key: value for key, value in os.environ.items() if key != "MAKEFLAGS"}
    done = subprocess.run(command, capture_output=True, text=True, env=inherited | environment, timeout=300)
    if done.returncode:
        raise AssertionError(f"{command} exited with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr}")
    return done.stdout


class Programs(Case):
    agents = (*PANEL, *ANALYSTS)

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.stage = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="convene-")))

    def run_program(self, program, **environment):
        url = f"http://{HOST}:{self.daemon.port}"
        return output_of(program, CONVENE_URL=url, CONVENE_TOKEN=ADMIN, KEY=uuid.uuid4().hex, **environment)


class Installed(Programs):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        output_of("make", "-sj2", "-C", TOP, "install-library", f"DESTDIR={cls.stage}", "PREFIX=/opt/convene")
        cls.libraries = cls.stage / "opt/convene/lib"

    def flags(self, *options):
        place = {"PKG_CONFIG_PATH": f"{self.libraries}/pkgconfig", "PKG_CONFIG_SYSROOT_DIR": str(self.stage)}
        return output_of("pkg-config", *options, "convene", **place).split()

    def build(self, source, *, static=False, compiler=("cc", "-std=c11")):
        flags = self.flags("--cflags", "--libs", *["--static"] * static)
        if static:
            flags[flags.index("-lconvene")] = "-l:libconvene.a"
        program = self.stage / self._testMethodName
        output_of(*compiler, *STRICT, "-o", program, source, *flags, f"-Wl,-rpath,{self.libraries}")
        return program

    def check_tour(self, program, **environment):
        seen = dict(line.split(": ", 1) for line in self.run_program(program, **environment).splitlines())
        events = [seen.pop(name) for name in list(seen) if name.startswith("event ")]
        hearing = ["step.started", "channel.sent", "channel.received", "step.finished"]
        speaking = ["step.started", "channel.sent", "step.finished"]
        self.assertEqual(events, ["run.started", *hearing, *speaking, "run.completed"])
        latest = '100%%, replayed %d, {"result":{"query":"q"},"version":"2.0.0"}'
        expected = {
            "version": re.escape(output_of(CONVENE, "--version").split()[1]),
            "ranged": re.escape(
                "status 2, 3 calls, 100%, replayed 0, "
                '{"result":{"query":"é","extra":[0.9,9223372036854775807]},'
                '"version":"1.2.0"}'
            ),
            "talked": 'status 2, 0 calls, -1%, replayed 0, "hi"',
            "messages": '0, 0, "you said hi" from talk',
            "latest": re.escape("status 2, 3 calls, " + latest % 0),
            "again": re.escape("status 2, 3 calls, " + latest % 1),
            "everything": "status 2, .*, replayed 0, "
            + re.escape(
                '[["yes",[1,2,1,2],2,"raced","first",{"result":{"query":"yes"},"version":"1.2.0"}],'
                '[2,4],3,"case","case"]'
            ),
            "looked": "status 0, 0 calls, -1%, replayed 0, nothing",
            "cancelled": "status 4, .*",
            "retried": "status 3, .*1ms.*",
            "unknown": "kind 5, status 404, code 'NOT_FOUND': .*no such.*",
            "invalid": "kind 5, status 422, code 'INVALID_INPUT': .*é😀.*",
            "smuggled": "kind 2, status 0, code '': input is not JSON: the fault is at byte 4",
            "header": "kind 2, .*the idempotency key holds a line break.*",
            "nameless": "kind 2, .*the run's id is missing",
            "built": "kind 2, .*budget is not JSON.*",
            "checked": "kind 5, status 422, code 'INVALID_PATTERN': .*'mni'.*'min'.*",
            "url": "kind 2, .*must look like http://.*",
            "many": "40 done, 1 abandoned, 0 failed",
        }
        self.assertEqual(seen.keys(), expected.keys(), seen)
        for name, pattern in expected.items():
            self.assertRegex(seen[name], f"^{pattern}$", name)

    def test_shared(self):
        program = self.build(TOUR)
        self.assertIn("libconvene.so.0", output_of("readelf", "-d", program))
        self.check_tour(program, http_proxy=self.mocks.url("proxy"))
        self.assertEqual(self.tasks("proxy"), [])

    def test_static_and_with_a_decimal_comma(self):
        program = self.build(TOUR, static=True)
        self.assertNotIn("libconvene", output_of("readelf", "-d", program))
        source = self.stage / "comma.txt"
        source.write_text('LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n')
        subprocess.run(["localedef", "-ci", source, self.stage / "comma"], capture_output=True)
        place = {"LOCPATH": str(self.stage), "LC_ALL": "", "LANG": "C", "LC_NUMERIC": "comma"}
        self.assertEqual(output_of("locale", "decimal_point", **place), ",\n")
        self.check_tour(program, **place)

    def test_the_manuals_example(self):
        source = self.stage / "triage.c"
        source.write_text(re.search(r"```c\n(.*?)```", (TOP / "docs/c-library.md").read_text(), re.DOTALL)[1])
        self.script(**{analyst["id"]: says("urgent") for analyst in ANALYSTS})
        self.assertEqual(self.run_program(self.build(source)), '{"result":"urgent"}\n')

    def test_it_links_from_cpp(self):
        source = self.stage / "version.cpp"
        source.write_text("#include <convene/convene.h>\nint main() { return !*convene_version(); }\n")
        self.run_program(self.build(source, compiler=("c++",)))

    def test_it_exports_what_its_headers_declare_and_nothing_else(self):
        headers = "".join(path.read_text() for path in (self.stage / "opt/convene/include").rglob("*.h"))
        declared = set(re.findall(r"^CONVENE_API [^(]*\b(convene_\w+)\(", headers, re.MULTILINE))
        self.assertIn("convene_execute", declared)
        for scope, file in (("-D", "libconvene.so"), ("-g", "libconvene.a")):
            exported = output_of("nm", scope, "-j", "--defined-only", self.libraries / file)
            self.assertEqual(set(re.findall(r"^[^\s:]+$", exported, re.MULTILINE)), declared, file)
        listed = re.findall(r"^ (\w+)@Base", (TOP / "debian/libconvene0.symbols").read_text(), re.MULTILINE)
        self.assertEqual(set(listed), declared)

    def test_it_cannot_abort_or_print(self):
        used = output_of("nm", "-Duj", self.libraries / "libconvene.so")
        banned = r"^(__)?(abort|_?exit|assert_fail|v?f?printf|f?puts|perror|stderr|stdout|mi_\w+)(_chk)?\b"
        self.assertIn("curl_multi_init", used)
        self.assertEqual(re.findall(banned, used, re.MULTILINE), [])


class OutOfMemory(Programs):
    def test_each_allocation_can_fail(self):
        program = self.stage / "failing"
        output_of(
            *["cc", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-DFAIL_ALLOCATIONS"],
            *[
                "-D_GNU_SOURCE",
                '-DCONVENE_VERSION=""',
                f"-I{TOP}/src",
                f"-I{TOP}/include",
                "-o",
                program,
                TOUR,
            ],
            *TOP.glob("src/client/*.c"),
            *["-lcurl", "-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strndup"],
        )
        last = self.run_program(program).splitlines()[-1]
        self.assertGreater(int(last.removeprefix("allocations: ")), 100)
