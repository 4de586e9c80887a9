//! Converts a zebin, the ELF file that IGC writes, to a [`Recording`].
//!
//! Data sections get fixed addresses, and relocations are applied before the code is disassembled,
//! so a recording has none left. The layout is that of IGC's `elf.md`.

use std::fs;
use std::process::Command;
use std::time::Duration;

use object::read::elf::{ElfFile64, ElfSection64, SectionHeader};
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionIndex,
};
use zediff_host::tool::Error as ToolError;

use crate::memory::layout;
use crate::recording::{Code, Data, Recording, RecordingError};
use crate::tool;
use crate::zeinfo::{self, SYMBOL_TABLE_KERNEL};

const DISASSEMBLER: &str = "iga64";
const DISASSEMBLY_TIMEOUT: Duration = Duration::from_secs(120);
const CODE_FILE: &str = "kernel.krn";
const LISTING_FILE: &str = "kernel.asm";

const R_ZE_SYM_ADDR: u32 = 1;
const R_ZE_SYM_ADDR_32: u32 = 2;
const R_ZE_SYM_ADDR_32_HI: u32 = 3;
const NT_INTELGT_PRODUCT_FAMILY: u32 = 1;
const IGFX_TIGERLAKE_LP: u32 = 29;
/// Symbols with this prefix are offsets that a driver patches only if it moves the payload.
const DRIVER_SYMBOL_PREFIX: &str = "__INTEL_";

type Elf<'a> = ElfFile64<'a, LittleEndian>;
type Section<'a> = ElfSection64<'a, 'a, LittleEndian>;

impl From<object::Error> for RecordingError {
    fn from(error: object::Error) -> Self {
        Self::Zebin(error.to_string())
    }
}

impl Recording {
    /// Whether the bytes start as a zebin does.
    pub fn is_zebin(bytes: &[u8]) -> bool {
        bytes.starts_with(&object::elf::ELFMAG)
    }

    /// Disassembles a zebin, which needs `iga64`. `origin` says in one line what compiled it.
    pub fn from_zebin(bytes: &[u8], origin: String) -> Result<Self, RecordingError> {
        let elf = Elf::parse(bytes)?;
        if product_family(&elf)? != Some(IGFX_TIGERLAKE_LP) {
            return Err(RecordingError::Zebin(
                "it is not marked as code for Tiger Lake".to_owned(),
            ));
        }

        let mut recording = Self::new(origin);
        recording.spirv = section_data(&elf, ".spv")?.unwrap_or_default().to_vec();
        recording.build_options = section_text(&elf, ".misc.buildOptions")?;
        recording.ze_info = section_text(&elf, ".ze_info")?.unwrap_or_default();

        let data_layout = DataLayout::of(&elf);
        let mut unresolved_in_data = None;
        for section in elf.sections() {
            let name = section.name()?;
            if let Some(address) = data_layout.address_of(section.index()) {
                let relocated = relocate(&elf, &section, &data_layout)?;
                unresolved_in_data = unresolved_in_data.or(relocated.unresolved);
                recording.data.push(Data {
                    name: name.to_owned(),
                    address,
                    size: section.size(),
                    bytes: relocated.bytes,
                });
            } else if let Some(kernel_name) = name.strip_prefix(".text.")
                && kernel_name != SYMBOL_TABLE_KERNEL
            {
                let relocated = relocate(&elf, &section, &data_layout)?;
                recording.kernels.push(Code {
                    name: kernel_name.to_owned(),
                    unmodelled: relocated.unresolved,
                    listing: disassemble(&relocated.bytes)?,
                });
            }
        }

        // Any kernel may read the data, so a relocation that is missing there affects them all.
        for kernel in &mut recording.kernels {
            if kernel.unmodelled.is_none() {
                kernel.unmodelled = unresolved_in_data.clone();
            }
        }
        Ok(recording)
    }
}

/// Lists the kernels that a zebin describes. The zebin may be for any GPU.
pub fn kernel_names(zebin: &[u8]) -> Result<Vec<String>, RecordingError> {
    let elf = Elf::parse(zebin)?;
    let ze_info = section_text(&elf, ".ze_info")?.unwrap_or_default();
    zeinfo::kernel_names(&ze_info)
        .map_err(|error| RecordingError::Zebin(format!("in .ze_info, {error}")))
}

fn section_data<'a>(elf: &Elf<'a>, name: &str) -> object::Result<Option<&'a [u8]>> {
    match elf.section_by_name(name) {
        Some(section) => section.data().map(Some),
        None => Ok(None),
    }
}

fn section_text(elf: &Elf, name: &str) -> object::Result<Option<String>> {
    let Some(bytes) = section_data(elf, name)? else {
        return Ok(None);
    };
    let text = String::from_utf8_lossy(bytes);
    Ok(Some(text.trim_end_matches('\0').to_owned()))
}

fn product_family(elf: &Elf) -> object::Result<Option<u32>> {
    let Some(section) = elf.section_by_name(".note.intelgt.compat") else {
        return Ok(None);
    };
    let header = section.elf_section_header();
    let Some(mut notes) = header.notes(LittleEndian, elf.data())? else {
        return Ok(None);
    };
    while let Some(note) = notes.next()? {
        if note.n_type(LittleEndian) == NT_INTELGT_PRODUCT_FAMILY {
            return Ok(note.desc().try_into().ok().map(u32::from_le_bytes));
        }
    }
    Ok(None)
}

/// The data sections, which get evenly spaced addresses in the order of the file.
struct DataLayout(Vec<SectionIndex>);

impl DataLayout {
    fn of(elf: &Elf) -> Self {
        let mut sections = Vec::new();
        for section in elf.sections() {
            if let Ok(name) = section.name()
                && (name.starts_with(".data.") || name.starts_with(".bss."))
            {
                sections.push(section.index());
            }
        }
        Self(sections)
    }

    /// Returns `None` for a section that holds no data.
    fn address_of(&self, section: SectionIndex) -> Option<u64> {
        let position = self.0.iter().position(|&other| other == section)?;
        Some(layout::DATA + position as u64 * layout::MAX_DATA_BYTES)
    }
}

/// The contents of a section, with its relocations applied.
struct Relocated {
    bytes: Vec<u8>,
    /// A description of the first relocation that could not be applied.
    unresolved: Option<String>,
}

fn relocate(elf: &Elf, section: &Section, data_layout: &DataLayout) -> object::Result<Relocated> {
    let mut bytes = section.data()?.to_vec();
    let mut unresolved = None;
    for (offset, relocation) in section.relocations() {
        let RelocationTarget::Symbol(symbol_index) = relocation.target() else {
            continue;
        };
        let RelocationFlags::Elf { r_type } = relocation.flags() else {
            continue;
        };

        let symbol = elf.symbol_by_index(symbol_index)?;
        let symbol_section = symbol.section_index();
        let Some(base) = symbol_section.and_then(|index| data_layout.address_of(index)) else {
            let name = symbol.name()?;
            if !name.starts_with(DRIVER_SYMBOL_PREFIX) {
                unresolved.get_or_insert(format!("the address of {name}"));
            }
            continue;
        };

        let address = base
            .wrapping_add(symbol.address())
            .wrapping_add_signed(relocation.addend());
        let site = bytes.get_mut(offset as usize..).unwrap_or_default();
        if patch(site, r_type, address).is_none() {
            unresolved.get_or_insert(format!(
                "a relocation of type {r_type} at byte {offset} of {}",
                section.name()?
            ));
        }
    }
    Ok(Relocated { bytes, unresolved })
}

/// Applies a relocation to the first bytes of `site`. Returns `None` if its type is unknown or the
/// site is too short.
fn patch(site: &mut [u8], r_type: u32, address: u64) -> Option<()> {
    match r_type {
        R_ZE_SYM_ADDR => {
            let qword = site.first_chunk_mut()?;
            let implicit_addend = u64::from_le_bytes(*qword);
            *qword = address.wrapping_add(implicit_addend).to_le_bytes();
        }
        R_ZE_SYM_ADDR_32 => *site.first_chunk_mut()? = (address as u32).to_le_bytes(),
        R_ZE_SYM_ADDR_32_HI => *site.first_chunk_mut()? = ((address >> 32) as u32).to_le_bytes(),
        _ => return None,
    }
    Some(())
}

fn disassemble(code: &[u8]) -> Result<String, RecordingError> {
    let folder = tool::folder_with(CODE_FILE, code).map_err(disassembler_error)?;
    let mut command = Command::new(DISASSEMBLER);
    // Without hexadecimal floats, immediates would be rounded.
    command.args(["-d", "-p=12p1", "-Xprint-hex-floats"]);
    command.args([CODE_FILE, "-o", LISTING_FILE]);

    let finished =
        tool::run(&mut command, folder.path(), DISASSEMBLY_TIMEOUT).map_err(disassembler_error)?;
    if !finished.succeeded() {
        return Err(match finished.shortage() {
            Some(shortage) => RecordingError::Shortage(shortage),
            None => RecordingError::Zebin(format!("{DISASSEMBLER} failed on it: {}", finished.log)),
        });
    }

    let listing = fs::read_to_string(folder.path().join(LISTING_FILE))
        .map_err(|error| disassembler_error(error.into()))?;
    let mut lines: Vec<_> = listing.lines().map(str::trim_end).collect();
    // The padding after the code prints as illegal instructions.
    while let Some("illegal" | "") = lines.last().map(|line| line.trim_start()) {
        lines.pop();
    }
    Ok(lines.join("\n") + "\n")
}

fn disassembler_error(error: ToolError) -> RecordingError {
    match error {
        ToolError::Shortage(shortage) => RecordingError::Shortage(shortage),
        ToolError::Process(error) => RecordingError::NoDisassembler(error.to_string()),
    }
}
