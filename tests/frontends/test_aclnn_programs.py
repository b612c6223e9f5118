"""Whole programs built against the drop-in libraries."""

import csv
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from product import BUILD, ROOT, answer, compile_aclnn, cubesim, reference, refusal, run_program


@pytest.mark.parametrize(("sample", "soc"), [("sample_a2.cpp", "910B3"), ("sample_310p.cpp", "310P3")])
def test_the_vendors_samples_run_unchanged_and_under_the_ci_recipe(sample, soc):
    compile_aclnn(reference(f"api-pages/{sample}"))
    for strict in "01":
        done = run_program("./program", CUBESIM_SOC=soc, CUBESIM_STRICT=strict, CUBESIM_CHECK=strict)
        assert done.stdout.splitlines() == [f"result[{index}] is: 20512" for index in range(160)]
        assert done.stderr.startswith("cubesim: warning: aclnnTransQuantParamV2: out overruns its allocation")
        assert "error" not in done.stderr


def test_the_root_serves_a_project_that_is_laid_out_as_the_vendors_are():
    run_program("cmake", "--install", BUILD, "--prefix", Path("installed").resolve())
    Path("main.c").write_text(
        """
        #include "acl/acl.h"
        #include "aclnn_quant_matmul_v5.h"
        int main(void) {
            enum aclrtMemcpyKind kind = ACL_MEMCPY_INNER_DEVICE_TO_DEVICE;
            enum aclDataType type = ACL_INT4;
            void *from, *to;
            size_t free, total;
            if (aclInit(NULL) || aclrtSetDevice(0) || aclrtGetMemInfo(ACL_HBM_MEM_HUGE, &free, &total)) return 1;
            if (aclrtMalloc(&from, 8, ACL_MEM_TYPE_HIGH_BAND_WIDTH) || aclrtMalloc(&to, 8, 0)) return 2;
            printf("%d %d %d ", aclrtMemcpy(to, 8, from, 8, kind), aclrtMemcpy(to, 8, from, 8, 99), ACL_RT_SUCCESS);
            printf("%d %d %zu ", ACL_ERROR_FAILURE, ACL_ERROR_INTERNAL_ERROR, aclDataTypeSize(type));
            printf("%d", aclnnQuantMatmulV5(NULL, 0, NULL, NULL));
        }
        """
    )
    recipe = """
        source "$0" && custom="$ASCEND_OPP_PATH/vendors/customize/op_api" &&
        gcc main.c -I"$DDK_PATH/runtime/include" -I"$custom/include" -L"$NPU_HOST_LIB" -L"$custom/lib" \
            -lascendcl -lcust_opapi -lacl_op_compiler -lnnopbase && ./a.out
    """
    for script in (BUILD / "set_env.sh", Path("installed").rename("moved") / "bin/setenv.bash"):
        done = run_program("bash", "-euc", recipe, script)
        assert done.stdout == "0 100000 0 500001 500000 1 161001"
        assert "aclrtMemcpy: kind is 99" in done.stderr


def test_our_example_runs_on_both_families_with_the_other_library_names():
    compile_aclnn(ROOT / "examples/quant_matmul.cpp", "-lopapi_nn", "-lopapi_math", "-lacl_rt", "-lnnopbase")
    for soc in ("Ascend910B2", "Ascend310P3"):
        done = run_program("./program", CUBESIM_SOC=soc, CUBESIM_PROFILE="p.csv", CUBESIM_STRICT="1")
        duration_us = answer(f"run --soc {soc} --m 37 --k 300 --n 141 --transpose-x2")["duration_us"]
        assert (done.stdout, done.stderr) == (f"{soc}: {duration_us:.1f} us, 0 of 5217 outputs wrong\n", "")
        cubesim("correlate p.csv --max-error 0.01")


def test_a_profile_has_the_rows_of_every_init_and_child_and_none_of_an_earlier_run():
    Path("forks.cpp").write_text(
        f"""
        #include <sys/wait.h>
        #include <unistd.h>
        #define main example
        #include "{ROOT}/examples/quant_matmul.cpp"
        #undef main
        int main() {{
            for (int child = 0; child < 3; ++child) {{
                if (fork() == 0) return example();
                example();
            }}
            while (wait(nullptr) > 0) continue;
        }}
        """
    )
    compile_aclnn("forks.cpp")
    for _ in range(2):
        run_program("./program", CUBESIM_PROFILE="p.csv")
        assert [row["Task ID"] for row in csv.DictReader(Path("p.csv").read_text().splitlines())] == list("012345")


@pytest.mark.parametrize("language", [["g++", "-xc++", "-std=c++11"], ["gcc", "-xc", "-std=c99"]])
def test_every_declared_function_is_exported(language):
    headers = sorted((BUILD / "include").glob("acl*/**/*.h"))
    names = sorted({name for header in headers for name in re.findall(r"\b([aA]cl\w+)\(", header.read_text())})
    assert len(names) > 80
    includes = "".join(f'#include "{header}"\n' for header in headers)
    Path("all.c").write_text(
        includes
        + "int main(void) {\n"
        + "".join(f"{{ void (*volatile f)(void) = (void (*)(void)){name}; (void)f; }}\n" for name in names)
        + "}\n"
    )
    subprocess.run([*language, "-Wall", "-Werror", "-pedantic", "all.c", f"-L{BUILD}/lib64", "-lopapi"], check=True)


@pytest.mark.parametrize("soc", ["910B1", "310P3"])
def test_the_probe_passes_on_our_libraries_and_names_a_failed_assumption(soc):
    cubesim(f"probe kit --soc {soc}")
    assert "no results yet" in refusal("probe check kit")
    run_program("sh", "kit/run.sh", "values", ASCEND_HOME_PATH=str(BUILD), CUBESIM_SOC=soc, CUBESIM_STRICT="1")
    assert "Every assumption held" in cubesim("probe check kit").stdout
    assert "not empty" in refusal("probe kit")

    np.uint16([0x7C00, 0x7C00]).tofile("kit/results/O4-1.bin")
    failed = [case for case in answer("probe check kit", status=1)["cases"] if case["verdict"] == "failed"]
    assert [(case["point"], case["assumption"]) for case in failed] == [
        ("O4", "a scale word's float16 result saturates")
    ]


@pytest.mark.slow
def test_the_probe_settles_the_fixpipe_question_from_a_profile(monkeypatch):
    cubesim("probe kit")
    cases = Path("kit/cases.txt")
    cases.write_text(re.sub(r"timing shape (?!5696 |16 ).*\n", "", cases.read_text()))
    run_program("sh", "kit/run.sh", "values", ASCEND_HOME_PATH=str(BUILD))
    monkeypatch.chdir("kit")
    run_program("./probe", "timing", "1", CUBESIM_PROFILE="results/op_summary_1.csv")
    found = answer("probe check .")
    assert (found["timing"]["error"]["rows"], found["cases"][-1]["verdict"]) == (2, "held")
    run_program(
        "./probe", "timing", "1", CUBESIM_PROFILE="results/op_summary_2.csv", CUBESIM_SET="partial_line_cycles=0"
    )
    assert answer("probe check .", status=1)["cases"][-1]["verdict"] == "failed"
