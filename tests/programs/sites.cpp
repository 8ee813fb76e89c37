// Calls that the standard library makes for the marked lines.
#include <fstream>
#include <mutex>
#include <thread>
#include <vector>

static std::mutex mutex;
int *volatile kept;

__attribute__((noinline)) void guarded() {
    for (int i = 0; i < 70; i++) {
        std::lock_guard<std::mutex> guard(mutex); /* guard */
        kept = nullptr;
    }
}

int main() {
    guarded();
    for (int i = 0; i < 50; i++) kept = new int(i); /* new */
    std::ofstream out("out");
    for (int i = 0; i < 30; i++) out << i << std::endl; /* stream */
    std::vector<int> values(1000); /* vector */
    kept = values.data();
    std::thread thread([] {}); /* thread */
    thread.join(); /* join */
}
