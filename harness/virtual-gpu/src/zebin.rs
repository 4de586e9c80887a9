//! From a zebin, the ELF file that IGC writes, to a [`Recording`].
//!
//! Data sections get fixed addresses, and relocations are applied before the code is disassembled, so a recording has
//! none left. The layout is that of IGC's `elf.md`.

use std::collections::HashMap;
use std::fs;
use std::process::Command;
use std::time::Duration;

use object::read::elf::{ElfFile64, ElfSection64};
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionIndex,
};
use zediff_host::tool::Error;

use crate::memory::layout;
use crate::recording::{Code, Data, Recording, RecordingError};
use crate::tool;
use crate::zeinfo::{self, SYMBOL_TABLE_KERNEL};

const DISASSEMBLER: &str = "iga64";
const DISASSEMBLY_TIMEOUT: Duration = Duration::from_secs(120);

const R_ZE_SYM_ADDR: u32 = 1;
const R_ZE_SYM_ADDR_32: u32 = 2;
const R_ZE_SYM_ADDR_32_HI: u32 = 3;
const NT_INTELGT_PRODUCT_FAMILY: u32 = 1;
const IGFX_TIGERLAKE_LP: u32 = 29;
/// Offsets that a driver patches only where it moves the payload.
const DRIVER_SYMBOLS: &str = "__INTEL_";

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

    /// Disassembles a zebin, which takes `iga64`. `origin` says in one line what compiled it.
    pub fn from_zebin(bytes: &[u8], origin: String) -> Result<Self, RecordingError> {
        let elf = Elf::parse(bytes)?;
        if product_family(&elf)? != Some(IGFX_TIGERLAKE_LP) {
            return Err(RecordingError::Zebin(
                "it is not marked as code for Tiger Lake".to_owned(),
            ));
        }
        let contents = |name| {
            elf.section_by_name(name)
                .map(|section| section.data())
                .transpose()
        };
        let text = |bytes: &[u8]| {
            String::from_utf8_lossy(bytes)
                .trim_end_matches('\0')
                .to_owned()
        };
        let mut recording = Self::new(origin);
        recording.spirv = contents(".spv")?.unwrap_or_default().to_vec();
        recording.build_options = contents(".misc.buildOptions")?.map(text);
        recording.ze_info = text(contents(".ze_info")?.unwrap_or_default());

        let is_data = |section: &Section| {
            section
                .name()
                .is_ok_and(|name| name.starts_with(".data.") || name.starts_with(".bss."))
        };
        let placed = elf
            .sections()
            .filter(is_data)
            .zip((layout::DATA..).step_by(layout::MAX_DATA_BYTES as usize));
        let addresses: HashMap<_, _> = placed
            .map(|(section, address)| (section.index(), address))
            .collect();
        let mut obstacle_in_data = None;
        for section in elf.sections() {
            let name = section.name()?;
            if let Some(&address) = addresses.get(&section.index()) {
                let (bytes, obstacle) = relocated(&elf, &section, &addresses)?;
                obstacle_in_data = obstacle_in_data.or(obstacle);
                recording.data.push(Data {
                    name: name.to_owned(),
                    address,
                    size: section.size(),
                    bytes,
                });
            } else if let Some(name) = name
                .strip_prefix(".text.")
                .filter(|&name| name != SYMBOL_TABLE_KERNEL)
            {
                let (bytes, obstacle) = relocated(&elf, &section, &addresses)?;
                recording.kernels.push(Code {
                    name: name.to_owned(),
                    obstacle,
                    listing: disassemble(&bytes)?,
                });
            }
        }
        for kernel in &mut recording.kernels {
            kernel.obstacle = kernel.obstacle.take().or_else(|| obstacle_in_data.clone());
        }
        Ok(recording)
    }
}

/// The kernels that a zebin for any GPU describes.
pub fn kernel_names(zebin: &[u8]) -> Result<Vec<String>, RecordingError> {
    let elf = Elf::parse(zebin)?;
    let ze_info = elf
        .section_by_name(".ze_info")
        .map(|section| section.data())
        .transpose()?
        .unwrap_or_default();
    let names = zeinfo::kernel_names(String::from_utf8_lossy(ze_info).trim_end_matches('\0'));
    names.map_err(|error| RecordingError::Zebin(format!("in .ze_info, {error}")))
}

fn product_family(elf: &Elf) -> Result<Option<u32>, RecordingError> {
    use object::read::elf::SectionHeader;
    let Some(section) = elf.section_by_name(".note.intelgt.compat") else {
        return Ok(None);
    };
    let Some(mut notes) = section
        .elf_section_header()
        .notes(LittleEndian, elf.data())?
    else {
        return Ok(None);
    };
    while let Some(note) = notes.next()? {
        if note.n_type(LittleEndian) == NT_INTELGT_PRODUCT_FAMILY {
            return Ok(note.desc().try_into().ok().map(u32::from_le_bytes));
        }
    }
    Ok(None)
}

/// The section with addresses filled in, and the first one that could not be.
fn relocated(
    elf: &Elf,
    section: &Section,
    addresses: &HashMap<SectionIndex, u64>,
) -> Result<(Vec<u8>, Option<String>), RecordingError> {
    let (mut bytes, mut obstacle) = (section.data()?.to_vec(), None);
    for (offset, relocation) in section.relocations() {
        let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
            (relocation.target(), relocation.flags())
        else {
            continue;
        };
        let symbol = elf.symbol_by_index(symbol)?;
        let Some(base) = symbol
            .section_index()
            .and_then(|index| addresses.get(&index))
        else {
            if !symbol.name()?.starts_with(DRIVER_SYMBOLS) {
                obstacle.get_or_insert(format!("the address of {}", symbol.name()?));
            }
            continue;
        };
        let address = base
            .wrapping_add(symbol.address())
            .wrapping_add_signed(relocation.addend());
        let place = bytes.get_mut(offset as usize..).unwrap_or_default();
        let patched = match r_type {
            R_ZE_SYM_ADDR => place
                .first_chunk_mut()
                .map(|old| *old = u64::from_le_bytes(*old).wrapping_add(address).to_le_bytes()),
            R_ZE_SYM_ADDR_32 => place
                .first_chunk_mut()
                .map(|old| *old = (address as u32).to_le_bytes()),
            R_ZE_SYM_ADDR_32_HI => place
                .first_chunk_mut()
                .map(|old| *old = ((address >> 32) as u32).to_le_bytes()),
            _ => None,
        };
        if patched.is_none() {
            obstacle.get_or_insert(format!(
                "a relocation of type {r_type} at byte {offset} of {}",
                section.name()?
            ));
        }
    }
    Ok((bytes, obstacle))
}

fn disassemble(code: &[u8]) -> Result<String, RecordingError> {
    let prevented = |error: Error| match error {
        Error::Shortage(shortage) => RecordingError::Shortage(shortage),
        Error::Process(error) => RecordingError::NoDisassembler(error.to_string()),
    };
    let folder = tool::folder_with("kernel.krn", code).map_err(prevented)?;
    let mut command = Command::new(DISASSEMBLER);
    // Without hexadecimal floats, immediates would be rounded.
    command.args([
        "-d",
        "-p=12p1",
        "-Xprint-hex-floats",
        "kernel.krn",
        "-o",
        "kernel.asm",
    ]);
    let finished =
        tool::run(&mut command, folder.path(), DISASSEMBLY_TIMEOUT).map_err(prevented)?;
    if !finished.succeeded() {
        return Err(match finished.shortage() {
            Some(shortage) => RecordingError::Shortage(shortage),
            None => RecordingError::Zebin(format!("{DISASSEMBLER} failed on it: {}", finished.log)),
        });
    }
    let listing = fs::read_to_string(folder.path().join("kernel.asm"))
        .map_err(|error| prevented(error.into()))?;
    let mut lines: Vec<_> = listing.lines().map(str::trim_end).collect();
    // Padding prints as illegal instructions.
    while lines
        .pop_if(|line| matches!(line.trim_start(), "illegal" | ""))
        .is_some()
    {}
    Ok(lines.join("\n") + "\n")
}
