// Burns CPU time in a method of a template, from a lambda.
#include "burn.h"
#include <functional>

namespace solver {
template <typename T> struct Grid {
    FRAME void relax(T ms) { BURN(ms); }
};
}

int main() {
    std::function<void()> step = [] { solver::Grid<int>().relax(200); };
    step();
}
