"""`cubesim cc` as a compiler: its options, its rewriting, and others' source."""

import os
from pathlib import Path

import numpy as np
import pytest
from ascendc import COMPILERS, PROGRAMS, Program, using
from product import BUILD, COMMAND, cubesim, reference, refusal, run_program

START = '#include "kernel_operator.h"\n#include "acl/acl.h"\n'

# What looks like a launch or a keyword and is none, and launches in the forms that people write.
SPELLINGS = (
    rb"""
const char* text = "f<<<1>>>() __global__ [aicore] caf"""
    b"\xe9"
    rb"""" R"x(")<<<)x";
template <class T> struct Box { template <class U> friend void operator<<(Box, U); };
using namespace AscendC;
__forceinline__ inline constexpr long AlignUp(int, long) { return 0; }
constexpr int aicore = AlignUp(1U, 2), large = 1'000;
__forceinline__ [host, aicore] int Twice(const int* values) { return 2 * values[aicore] + ('"' - 34); }

namespace outer {
template <class T, int N> __global__ [aicore] __vector__ void kernel(GM_ADDR, T, int value) {
    assert(N > 0, "N is %d", N);
    AscendC::printf("%d:%d ", N, Twice(&value));
}
}
#define LAUNCH(n) outer::kernel<Box<Box<int>>, n><<<1, nullptr, nullptr>>>(nullptr, Box<Box<int>>(), n)

void Launches() {
    int evaluated = 0;
    LAUNCH(1); LAUNCH(2);
    if (large < 0) return; else ::outer::kernel<int, (4 > 3) + 2>
        <<<(8 >> 2), 0,
           nullptr>>> (NULL, 0, ++evaluated);
    std::printf("%d %d %c\n", evaluated, __builtin_LINE(), text[0]);
}
"""
)


@pytest.mark.slow
@pytest.mark.parametrize("compiler", COMPILERS)
def test_objects_link_and_keep_their_lines_and_literals(compiler):
    source = (START.encode() + SPELLINGS).replace(b"\n", b"\r\n")
    Path("a kernel.cpp").write_bytes(b"\xef\xbb\xbf" + source)
    Path("main.cpp").write_text(START + "void Launches(); int main() { aclrtSetDevice(0); Launches(); }")
    vendors = "--npu-arch=dav-2201 -xasc -mllvm -cce-aicore-stack-size=0x8000"
    cubesim(f"cc -c -MD {vendors}", "a kernel.cpp", env=using(compiler))
    cubesim("cc main.cpp -lruntime -lascendcl -lm", "a kernel.o", env=using(compiler))
    line = next(number for number, text in enumerate(source.splitlines(), 1) if b"__builtin_LINE" in text)
    assert run_program("./a.out").stdout == f"1:2 2:4 3:2 3:2 1 {line} f\n"
    assert Path("a kernel.d").read_text().startswith("a\\ kernel.o:")


@pytest.mark.slow
def test_a_kernel_from_another_file_is_refused_on_the_cube():
    kernel = "__global__ __cube__ void kernel()"
    Path("kernel.asc").write_text(START + kernel + " {}")
    Path("main.asc").write_text(START + kernel + "; int main() { aclrtSetDevice(0); kernel<<<1, 0, nullptr>>>(); }")
    cubesim("cc kernel.asc main.asc")
    assert "in the file that launches it" in Program(Path("main.asc"), Path("a.out").resolve())(status=2).stderr


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("AscendC::Matmul<int, int, int> product;", "not modelled: the Matmul object (Matmul)"),
        ("using namespace matmul; Matmul<int, int, int> product;", "not modelled: the Matmul object (Matmul)"),
        ("using namespace AscendC; Sort32(1, 2);", "not modelled: sorting (Sort32)"),
        ('#include "lib/sort/topk.h"', "not modelled: the header lib/sort/topk.h"),
        ('#include "kernel_tensor_impl.h"', "not modelled: the header kernel_tensor_impl.h"),
        ("using namespace AscendC; Trap();", "not modelled: a part of the API (Trap)"),
        (
            '#include "aclrtlaunch_add.h"',
            "not modelled: the generated header aclrtlaunch_add.h; launch the kernel with <<<>>>, in its own file",
        ),
        ("AscendC::Conv2D();", "not modelled, or misspelt: AscendC::Conv2D"),
    ],
)
def test_a_part_that_the_headers_lack_gets_one_message(compiler, code, words):
    Path("k.asc").write_text(f'#include "lib/matmul_intf.h"\n__global__ __aicore__ void kernel() {{\n{code}\n}}\n')
    assert cubesim("cc -c k.asc", status=4, env=using(compiler)).stderr == f"cubesim: error: k.asc:3: {words}\n"
    assert not Path("k.o").exists()


def test_other_errors_are_the_compilers_or_name_their_cause():
    Path("k.asc").write_text("\nint main() { return mine; }\n")
    assert "k.asc:2:" in cubesim("cc k.asc", status=1).stderr
    Path("k.asc").write_text("\nint main() { kernel<<<1>>>; }\n")
    assert "k.asc:2: a launch is written as" in refusal("cc k.asc")
    Path("k.asc").write_text(START + "void Copy(AscendC::GlobalTensor<int> x) { AscendC::DataCopy(x, x, 8); }")
    assert cubesim("cc k.asc", status=1).stderr.endswith("this form of it is not modelled\n")
    assert "not modelled: the architecture 'dav-3510'" in cubesim("cc --npu-arch=dav-3510 k.asc", status=4).stderr
    assert "cannot run no-such-compiler" in refusal("cc k.asc", env=os.environ | {"CUBESIM_CXX": "no-such-compiler"})


@pytest.mark.parametrize("options", ["-o k.asc", "-c -o ./k.asc", "-o link"])
def test_the_output_never_replaces_a_source(options):
    Path("k.asc").write_text("int main() {}")
    Path("link").symlink_to("k.asc")
    assert "would overwrite a source" in refusal(f"cc k.asc {options}")
    assert Path("k.asc").read_text() == "int main() {}"


def test_older_spellings_keep_their_meaning():
    Path("k.asc").write_text(
        """#include "kernel_operator.h"
        using namespace AscendC;
        static_assert(MmadParams{16, 16, 16, false, 0, false, false, false}.cmatrixInitVal);
        static_assert(MmadParams{16, 16, 16, true, 0, false, false, false}.isBias);
        static_assert(!MmadParams{16, 16, 16, 0, false, false, false, false}.cmatrixInitVal);
        static_assert(Ceil(33, 32) == 2);
        constexpr int Ceil(long, long) { return 7; }
        static_assert(Ceil(33, 32) == 7);"""
    )
    cubesim("cc -fsyntax-only k.asc")


@pytest.mark.slow
def test_it_is_a_cmake_projects_compiler():
    Path("CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(demo CXX)
        set_source_files_properties("{PROGRAMS}/idioms.asc" PROPERTIES LANGUAGE CXX)
        add_library(kernels SHARED "{PROGRAMS}/idioms.asc")
        target_compile_definitions(kernels PRIVATE main=run)
        add_executable(demo main.cpp)
        target_link_libraries(demo kernels)""")
    Path("main.cpp").write_text("int run(int, char**); int main(int count, char** words) { run(count, words); }")
    run_program("cmake", "-S.", "-Bbuild", "-GNinja", CXX=f"{COMMAND} cc")
    run_program("cmake", "--build", "build")
    np.arange(1024, dtype=np.int32).tofile("x.bin")
    demo = Program(PROGRAMS / "idioms.asc", Path("build/demo").resolve())
    assert demo.place("exhausted") in demo("mistaken 1", status=2).stderr
    assert "no work to do" in run_program("cmake", "--build", "build").stdout


@pytest.mark.slow
def test_cmake_knows_it_as_the_language_asc():
    Path("CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.16)
        find_package(ASC REQUIRED)
        project(demo LANGUAGES ASC CXX)
        add_executable(demo demo.asc host.cpp)
        target_link_libraries(demo PRIVATE tiling_api platform m)
        target_compile_options(demo PRIVATE $<$<COMPILE_LANGUAGE:ASC>:--npu-arch=dav-2201>)""")
    kernel = '__global__ __vector__ void hello() { AscendC::printf("%d", AscendC::GetBlockIdx()); }'
    Path("demo.asc").write_text(START + kernel + "void Launch() { aclrtSetDevice(0); hello<<<3, 0, nullptr>>>(); }")
    Path("host.cpp").write_text("void Launch(); int main() { Launch(); }")
    run_program("cmake", "-S.", "-Bbuild", CMAKE_PREFIX_PATH=str(BUILD))
    run_program("cmake", "--build", "build")
    assert run_program("build/demo").stdout == "012"


@pytest.mark.slow
@pytest.mark.parametrize("number", ["00", "07", "10", "11", "12", "42", "44", "52"])
def test_an_example_of_catlass_builds_unchanged_and_passes(number):
    catlass = reference("catlass")
    (source,) = catlass.glob(f"examples/{number}_*/*.cpp")
    includes = (f"-I{catlass}/{folder}" for folder in ("include", "examples/common"))
    cubesim("cc -DCATLASS_ARCH=2201", source, *includes, env=using("clang++"))
    groups = ["4"] if number in ("07", "10", "11") else []
    assert "Compare success." in run_program("./a.out", *groups, "256", "512", "1024").stdout
