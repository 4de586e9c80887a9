//! The guesses at a kernel's launch, buffer lengths and integers, in the order that they are tried.

/// The TOML for the number of work-items in the launch.
pub const WORK_ITEMS: &str = "\"items\"";
/// The TOML for the number of work-items along x, which is also the width of an image.
const WIDTH: &str = "\"items_x\"";

#[derive(Clone, Copy)]
pub struct Guess {
    pub size: Size,
    pub integers: Integers,
    /// How many dimensions the launch has. It has as many work-items along each.
    pub dimensions: usize,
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

const IMAGE_SIZES: [Size; 2] = [Size::new(2, 1), Size::new(2, 1024)];
const IMAGE_INTEGERS: [Integers; 3] = [
    Integers::new(WIDTH, 1),
    Integers::new("1", 1),
    Integers::new("0", 0),
];

/// The last size to be tried, for kernels with the shapes of their tensors compiled in. It gets
/// fewer choices of integers.
const TENSOR_SIZE: Size = Size::new(1, 1 << 15);
const TENSOR_INTEGERS: [Integers; 2] = [Integers::new("1", 0), Integers::new("0", 0)];

/// The lengths that are tried last, with a single work-item.
const SINGLE_ITEM_POINTEES: [u64; 3] = [1, 64, 1 << 16];

impl Guess {
    /// Lists the guesses, with the likeliest first. `image_axes` is the most axes that one of the
    /// kernel's images has. Such a kernel most likely has a work-item for each pixel.
    pub fn all(image_axes: usize) -> Vec<Self> {
        let mut guesses = Vec::new();
        for dimensions in (2..=image_axes).rev() {
            for size in IMAGE_SIZES {
                for integers in IMAGE_INTEGERS {
                    guesses.push(Self {
                        size,
                        integers,
                        dimensions,
                    });
                }
            }
        }
        for size in SIZES {
            for integers in INTEGERS {
                guesses.push(Self::linear(size, integers));
            }
        }
        for integers in TENSOR_INTEGERS {
            guesses.push(Self::linear(TENSOR_SIZE, integers));
        }
        for pointees_per_item in SINGLE_ITEM_POINTEES {
            let size = Size {
                is_single: true,
                ..Size::new(1, pointees_per_item)
            };
            for integers in INTEGERS {
                guesses.push(Self::linear(size, integers));
            }
        }
        guesses
    }

    fn linear(size: Size, integers: Integers) -> Self {
        Self {
            size,
            integers,
            dimensions: 1,
        }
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
