#include "base/files/output_files.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tests/support/scratch_folder.hpp"

namespace cubesim {
namespace {

namespace fs = std::filesystem;

TEST(OutputFiles, AnOpenDescriptorIsWrittenFromWhereItStands) {
    const test::ScratchFolder folder;
    const fs::path log = folder.write("log", "");
    const int descriptor = open(log.c_str(), O_WRONLY);
    fs::create_symlink(fmt::format("/dev/fd/{}", descriptor), folder.path / "link");
    ASSERT_EQ(write(descriptor, "0", 1), 1);
    replace_file(fmt::format("/dev/fd/{}", descriptor), "1");
    replace_file(fmt::format("/proc/self/fd/{}", descriptor), "2");
    replace_file(fmt::format("/proc/thread-self/fd/{}", descriptor), "3");
    replace_file(folder.path / "link", "4");
    ASSERT_EQ(write(descriptor, "5", 1), 1);
    close(descriptor);
    EXPECT_EQ(read_text_file(log, kib), "012345");
    EXPECT_THROW(replace_file(folder.path / "link", "closed"), InputError);
}

TEST(OutputFiles, ADescriptorThatIsOpenForReadingIsRefused) {
    const test::ScratchFolder folder;
    const fs::path input = folder.write("input", "kept");
    const int descriptor = open(input.c_str(), O_RDONLY);
    EXPECT_THROW(replace_file(fmt::format("/dev/fd/{}", descriptor), "lost"), InputError);
    close(descriptor);
    EXPECT_EQ(read_text_file(input, kib), "kept");
}

TEST(OutputFiles, LinksAreFollowedEvenToAFileThatIsNotThereYet) {
    const test::ScratchFolder folder;
    fs::create_directory(folder.path / "below");
    fs::create_symlink("below/second", folder.path / "first");
    fs::create_symlink("../target", folder.path / "below/second");
    EXPECT_THROW(require_writable({folder.path / "first", folder.path / "target"}, {}), InputError);
    replace_file(folder.path / "first", "text");
    EXPECT_TRUE(fs::is_symlink(folder.path / "first") && fs::is_symlink(folder.path / "below/second"));
    EXPECT_EQ(read_text_file(folder.path / "target", kib), "text");

    fs::create_symlink("loop", folder.path / "loop");
    fs::create_symlink("nowhere/file", folder.path / "astray");
    EXPECT_THROW(replace_file(folder.path / "loop", "text"), InputError);
    EXPECT_THROW(replace_file(folder.path / "astray", "text"), InputError);
}

TEST(OutputFiles, AnOutputMayNotReplaceTheFileThatHoldsAnInputTensor) {
    const test::ScratchFolder folder;
    const fs::path weights = folder.write("w.safetensors", "bytes");
    EXPECT_THROW(require_writable({weights}, {weights.string() + ":name"}), InputError);
}

TEST(OutputFiles, NoUpdateIsLostWhenManyAreMadeAtOnce) {
    const test::ScratchFolder folder;
    {
        std::vector<std::jthread> writers(8);
        for (std::jthread& writer : writers) {
            writer = std::jthread([&] {
                for (int turn = 0; turn < 20; ++turn) {
                    update_file(folder.path / "tally", kib, [](const std::string& old) {
                        std::this_thread::yield();
                        return old + "x";
                    });
                }
            });
        }
    }
    EXPECT_EQ(read_text_file(folder.path / "tally", kib), std::string(160, 'x'));
    EXPECT_EQ(std::distance(fs::directory_iterator(folder.path), {}), 1);
}

}  // namespace
}  // namespace cubesim
