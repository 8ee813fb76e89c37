//! Burns CPU time in a method of a module.

mod solver {
    pub struct Grid(pub u64);

    impl Grid {
        #[inline(never)]
        pub fn relax(&mut self) {
            for turn in 0..150_000_000 {
                self.0 = std::hint::black_box(self.0 ^ turn).rotate_left(1);
            }
        }
    }
}

fn main() {
    let mut grid = solver::Grid(1);
    grid.relax();
    std::hint::black_box(grid.0);
}
