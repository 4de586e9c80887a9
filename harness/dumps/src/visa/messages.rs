//! The instructions that access memory: the data port's messages, and those of the load/store unit.

use super::operand::Operand;
use super::program::Instruction;
use super::run::Run;
use super::thread::Thread;
use crate::integer::Combination;
use crate::memory::{local_address, scratch_address, surface_address};
use crate::stop::{OrUnmodelled, Result};
use crate::ze_info::bindless_surface;

const DWORD: usize = 4;
const OWORD: usize = 16;

/// What the addresses of a message count from.
#[derive(Clone, Copy)]
enum Space {
    Flat,
    Local,
    Scratch,
    Surface(u64),
}

enum Action<'a> {
    Load(&'a Operand),
    Store(&'a Operand),
    Atomic {
        combination: Combination,
        result: &'a Operand,
        /// This is `None` for an increment or a decrement.
        operand: Option<&'a Operand>,
    },
}

/// One value that each channel moves.
struct Piece {
    memory_offset: usize,
    size: usize,
    /// Where the first channel's value lies in the data, and the room that each channel has there.
    data_offset: usize,
    stride: usize,
}

struct Message<'a> {
    action: Action<'a>,
    space: Space,
    /// Each channel's address, of this many bytes. A block has none.
    addresses: Option<(&'a Operand, usize)>,
    offset: u64,
    pieces: Vec<Piece>,
}

impl Instruction {
    pub(super) fn is_message(&self) -> bool {
        [
            "svm_",
            "lsc_",
            "gather",
            "scatter",
            "dword_atomic",
            "oword_",
        ]
        .iter()
        .any(|prefix| self.opcode.starts_with(prefix))
    }

    fn transfer(&self, data: usize) -> Result<Action<'_>> {
        let loads = ["gather", "load", "_ld"]
            .iter()
            .any(|it| self.opcode.contains(it));
        let data = self.operand(data)?;
        Ok(if loads {
            Action::Load(data)
        } else {
            Action::Store(data)
        })
    }

    fn atomic(&self, name: &str, result: usize, operand: usize) -> Result<Action<'_>> {
        let combination = match name {
            "add" | "iadd" | "inc" | "iinc" => Combination::Add,
            "sub" | "isub" | "dec" | "idec" => Combination::Subtract,
            "min" | "umin" => Combination::UnsignedMinimum,
            "max" | "umax" => Combination::UnsignedMaximum,
            "minsint" | "smin" => Combination::SignedMinimum,
            "maxsint" | "smax" => Combination::SignedMaximum,
            "and" => Combination::And,
            "or" => Combination::Or,
            "xor" => Combination::Xor,
            "xchg" | "store" => Combination::Exchange,
            _ => return self.unmodelled(),
        };
        let is_step = name.ends_with("inc") || name.ends_with("dec");
        Ok(Action::Atomic {
            combination,
            result: self.operand(result)?,
            operand: Some(self.operand(operand)?).filter(|_| !is_step),
        })
    }

    fn number_in_suffix(&self, index: usize) -> Result<usize> {
        let number = self
            .suffix(index)
            .parse()
            .ok()
            .filter(|it| (1..=8).contains(it));
        number.or_unmodelled(format_args!("`{}`", self.text))
    }
}

impl Thread {
    pub(super) fn send(&mut self, instruction: &Instruction, run: &mut Run) -> Result<()> {
        let message = if instruction.opcode.starts_with("lsc_") {
            self.load_store_message(instruction, run)?
        } else {
            self.data_port_message(instruction, run)?
        };
        let channels = match message.addresses {
            Some(_) => self.enabled_channels(instruction)?,
            None => vec![0],
        };

        // A load may overwrite the addresses.
        let mut starts = Vec::new();
        for &channel in &channels {
            let own_part = match message.addresses {
                Some((addresses, size)) => self
                    .registers
                    .read(raw(addresses)? + channel * size, size)?,
                None => 0,
            };
            starts.push(message.offset.wrapping_add(own_part as u64));
        }
        for (channel, start) in channels.into_iter().zip(starts) {
            for piece in &message.pieces {
                let address = start.wrapping_add(piece.memory_offset as u64);
                let address = match message.space {
                    Space::Flat => address,
                    Space::Local => local_address(address),
                    Space::Scratch => scratch_address(self.index, address),
                    Space::Surface(base) => surface_address(base, address),
                };
                self.access(instruction, &message.action, piece, channel, address, run)?;
            }
        }
        Ok(())
    }

    fn access(
        &mut self,
        instruction: &Instruction,
        action: &Action,
        piece: &Piece,
        channel: usize,
        address: u64,
        run: &mut Run,
    ) -> Result<()> {
        let width = 8 * piece.size as u32;
        let slot = |data| Ok(raw(data)? + piece.data_offset + channel * piece.stride);
        let old = run.memory.read(address, piece.size as u64).unwrap_or(0);
        let (result, new) = match *action {
            Action::Load(data) => (data, None),
            Action::Store(data) => (
                &Operand::Null,
                Some(self.registers.read(slot(data)?, piece.size)?),
            ),
            Action::Atomic {
                combination,
                result,
                operand,
            } => {
                let operand =
                    operand.map_or(Ok(1), |it| self.registers.read(slot(it)?, piece.size))?;
                (result, Some(combination.apply(old, operand, width)))
            }
        };

        if let Some(new) = new {
            run.memory.write(address, piece.size as u64, Some(new));
            self.note_write(instruction, channel, None, (new, width));
        }
        if !matches!(result, Operand::Null) {
            let offset = slot(result)?;
            self.registers.write(offset, piece.stride, old)?;
            self.note_write(
                instruction,
                channel,
                run.program.variable_at(offset),
                (old, width),
            );
        }
        Ok(())
    }

    fn scalar(&self, instruction: &Instruction, index: usize) -> Result<u64> {
        Ok(self.registers.source(instruction.operand(index)?, 0)? as u64)
    }

    fn surface(&self, instruction: &Instruction, run: &Run) -> Result<Space> {
        Ok(match instruction.word(0) {
            "%slm" => Space::Local,
            "%scratch" => Space::Scratch,
            _ => Space::Surface(
                run.kernel
                    .surface(self.scalar(instruction, 0)?, run.launch)?,
            ),
        })
    }

    fn data_port_message<'a>(
        &self,
        instruction: &'a Instruction,
        run: &Run,
    ) -> Result<Message<'a>> {
        let count = instruction.channels.count;
        let colours = || {
            let row_bytes = (DWORD * count).max(run.program.register_bytes);
            let offsets = instruction
                .suffix(0)
                .chars()
                .filter_map(|it| "RGBA".find(it));
            let piece = |(row, colour)| Piece::new(DWORD * colour, DWORD, row * row_bytes, DWORD);
            offsets.enumerate().map(piece).collect()
        };
        let addresses = |index, size| Ok(Some((instruction.operand(index)?, size)));
        let block = || {
            let offsets = (0..count * OWORD).step_by(DWORD);
            offsets
                .map(|offset| Piece::new(offset, DWORD, offset, DWORD))
                .collect()
        };
        let atomic_size = match instruction.suffix(1) {
            "64" => 8,
            "16" => 2,
            _ => DWORD,
        };
        let atomic_piece = || vec![Piece::new(0, atomic_size, 0, atomic_size.max(DWORD))];

        Ok(match instruction.opcode.as_str() {
            opcode
            @ ("gather4_scaled" | "scatter4_scaled" | "gather_scaled" | "scatter_scaled") => {
                Message {
                    action: instruction.transfer(3)?,
                    space: self.surface(instruction, run)?,
                    addresses: addresses(2, DWORD)?,
                    offset: self.scalar(instruction, 1)?,
                    pieces: if opcode.contains('4') {
                        colours()
                    } else {
                        vec![Piece::new(0, instruction.number_in_suffix(0)?, 0, DWORD)]
                    },
                }
            }
            "svm_gather4scaled" | "svm_scatter4scaled" => Message {
                action: instruction.transfer(2)?,
                space: Space::Flat,
                addresses: addresses(1, 8)?,
                offset: self.scalar(instruction, 0)?,
                pieces: colours(),
            },
            "svm_gather" | "svm_scatter" => Message {
                action: instruction.transfer(1)?,
                space: Space::Flat,
                addresses: addresses(0, 8)?,
                offset: 0,
                pieces: match (
                    instruction.number_in_suffix(0)?,
                    instruction.number_in_suffix(1)?,
                ) {
                    (1, bytes) => vec![Piece::new(0, bytes, 0, bytes.max(DWORD))],
                    (size, blocks) => Piece::rows(blocks, size, size, size * count),
                },
            },
            "svm_block_ld" | "svm_block_st" => Message {
                action: instruction.transfer(1)?,
                space: Space::Flat,
                addresses: None,
                offset: self.scalar(instruction, 0)?,
                pieces: block(),
            },
            opcode @ ("oword_ld" | "oword_st" | "oword_ld_unaligned") => Message {
                action: instruction.transfer(2)?,
                space: self.surface(instruction, run)?,
                addresses: None,
                offset: self.scalar(instruction, 1)?
                    * if opcode.ends_with("unaligned") {
                        1
                    } else {
                        OWORD as u64
                    },
                pieces: block(),
            },
            "svm_atomic" => Message {
                action: instruction.atomic(instruction.suffix(0), 1, 2)?,
                space: Space::Flat,
                addresses: addresses(0, 8)?,
                offset: 0,
                pieces: atomic_piece(),
            },
            "dword_atomic" => Message {
                action: instruction.atomic(instruction.suffix(0), 4, 2)?,
                space: self.surface(instruction, run)?,
                addresses: addresses(1, DWORD)?,
                offset: 0,
                pieces: atomic_piece(),
            },
            _ => return instruction.unmodelled(),
        })
    }

    /// Reads a message such as `lsc_load.ugm (M1, 16) V1:d32x2 bss(V2)[V3+0x8]:a32`. The parser has
    /// added the surface as a last operand.
    fn load_store_message<'a>(
        &self,
        instruction: &'a Instruction,
        run: &Run,
    ) -> Result<Message<'a>> {
        let (action, data, address) = match instruction.opcode.strip_prefix("lsc_atomic_") {
            Some(name) => (instruction.atomic(name, 0, 2)?, 0, 1),
            None if instruction.opcode == "lsc_load" => (instruction.transfer(0)?, 0, 1),
            None if instruction.opcode == "lsc_store" => (instruction.transfer(1)?, 1, 0),
            None => return instruction.unmodelled(),
        };
        let address_text = instruction.word(address);
        let surface = || self.scalar(instruction, instruction.words.len() - 1);
        let space = match address_text.split(['(', '[']).next() {
            _ if instruction.suffix(0) == "slm" => Space::Local,
            Some("flat") => Space::Flat,
            Some("ss") => Space::Scratch,
            Some("bss") => Space::Surface(bindless_surface(surface()?, run.launch)?),
            Some("bti") => Space::Surface(run.kernel.surface(surface()?, run.launch)?),
            _ => return instruction.unmodelled(),
        };

        let address_size = if address_text.ends_with("a64") {
            8
        } else {
            DWORD
        };
        let pieces = load_store_pieces(instruction, instruction.word(data), run);
        match (pieces, immediate_offset(address_text)) {
            (Some(pieces), Some(offset)) => Ok(Message {
                action,
                space,
                addresses: Some((instruction.operand(address)?, address_size)),
                offset,
                pieces,
            }),
            _ => instruction.unmodelled(),
        }
    }
}

impl Piece {
    fn new(memory_offset: usize, size: usize, data_offset: usize, stride: usize) -> Self {
        Self {
            memory_offset,
            size,
            data_offset,
            stride,
        }
    }

    /// Makes values that follow each other in memory, and lie `row_bytes` apart in the data.
    fn rows(count: usize, size: usize, stride: usize, row_bytes: usize) -> Vec<Self> {
        let row = |index| Self::new(index * size, size, index * row_bytes, stride);
        (0..count).map(row).collect()
    }
}

fn raw(operand: &Operand) -> Result<usize> {
    match operand {
        Operand::Raw(offset) => Ok(*offset),
        _ => crate::stop::unmodelled("this operand of a message"),
    }
}

/// Reads the shape in a word such as `V1:d16u32` or `V1:d32x4t`, where `t` means transposed.
fn load_store_pieces(instruction: &Instruction, word: &str, run: &Run) -> Option<Vec<Piece>> {
    let (_, shape) = word.split_once(":d")?;
    let (element, count) = shape
        .trim_end_matches('t')
        .split_once('x')
        .unwrap_or((shape.trim_end_matches('t'), "1"));
    let (size, stride) = match element {
        "8u32" => (1, DWORD),
        "16u32" => (2, DWORD),
        "32" => (DWORD, DWORD),
        "64" => (8, 8),
        _ => return None,
    };
    let row_bytes = if shape.ends_with('t') {
        stride
    } else {
        (stride * instruction.channels.count).next_multiple_of(run.program.register_bytes)
    };
    Some(Piece::rows(count.parse().ok()?, size, stride, row_bytes))
}

/// Reads the constant in `flat[V1+0x8]:a64`.
fn immediate_offset(address: &str) -> Option<u64> {
    let inside = address.split(['[', ']']).nth(1)?;
    let Some((_, digits)) = inside.split_once("0x") else {
        return Some(0);
    };
    let magnitude = u64::from_str_radix(digits, 16).ok()?;
    Some(if inside.contains('-') {
        magnitude.wrapping_neg()
    } else {
        magnitude
    })
}
