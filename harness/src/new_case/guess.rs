//! The guesses at a kernel's launch, buffer lengths and integers, in the order that they are tried.

/// The TOML for the number of work-items in the launch.
pub const WORK_ITEMS: &str = "\"items\"";

#[derive(Clone, Copy)]
pub struct Guess {
    pub size: Size,
    pub integers: Integers,
}

/// How large the launch and the buffers are.
#[derive(Clone, Copy)]
pub struct Size {
    pub groups: u32,
    /// Whether the group has a single work-item, which can neither race nor miss a barrier.
    pub is_single: bool,
    /// How many values of the type that a pointer points to are allocated for each work-item.
    pub pointees_per_item: u64,
}

/// What values the integers have.
#[derive(Clone, Copy)]
pub struct Integers {
    /// The value, as TOML, of each integer argument that has at least 32 bits.
    pub argument: &'static str,
    /// The value of every element in a buffer of integers.
    pub fill: u8,
}

const SIZES: [Size; 4] = [
    Size::new(2, 1),
    Size::new(2, 64),
    Size::new(1, 1),
    Size::new(1, 4096),
];
const INTEGERS: [Integers; 5] = [
    Integers::new(WORK_ITEMS, 1),
    Integers::new(WORK_ITEMS, 0),
    Integers::new("1", 1),
    Integers::new("1", 0),
    Integers::new("0", 0),
];

/// The last size to be tried, for kernels with the shapes of their tensors compiled in. It gets
/// fewer choices of integers.
const TENSOR_SIZE: Size = Size::new(1, 1 << 15);
const TENSOR_INTEGERS: [Integers; 2] = [Integers::new("1", 0), Integers::new("0", 0)];

/// The lengths that are tried last, with a single work-item.
const SINGLE_ITEM_POINTEES: [u64; 3] = [1, 64, 1 << 16];

impl Guess {
    /// Lists the guesses, with the likeliest first.
    pub fn all() -> Vec<Self> {
        let mut guesses = Vec::new();
        for size in SIZES {
            for integers in INTEGERS {
                guesses.push(Self { size, integers });
            }
        }
        for integers in TENSOR_INTEGERS {
            let size = TENSOR_SIZE;
            guesses.push(Self { size, integers });
        }
        for pointees_per_item in SINGLE_ITEM_POINTEES {
            let size = Size {
                is_single: true,
                ..Size::new(1, pointees_per_item)
            };
            for integers in INTEGERS {
                guesses.push(Self { size, integers });
            }
        }
        guesses
    }
}

impl Size {
    const fn new(groups: u32, pointees_per_item: u64) -> Self {
        Self {
            groups,
            is_single: false,
            pointees_per_item,
        }
    }
}

impl Integers {
    const fn new(argument: &'static str, fill: u8) -> Self {
        Self { argument, fill }
    }
}
