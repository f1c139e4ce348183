// A generic method, for its name.
struct Grid<T>(Vec<T>);

impl<T: Copy + Into<u64>> Grid<T> {
    #[inline(never)]
    fn sum(&self) -> u64 {
        self.0.iter().map(|&cell| cell.into()).sum()
    }
}

fn main() {
    println!("{}", Grid(vec![1u32; 100000]).sum());
}
