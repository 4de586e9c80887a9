//! Converts a zebin, the ELF file that IGC writes, to a [`Recording`].
//!
//! Data sections get fixed addresses, and relocations are applied before the code is disassembled,
//! so a recording has none left. The layout is that of IGC's `elf.md`.

use object::read::elf::{ElfFile64, ElfSection64, SectionHeader};
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionIndex,
};
use zediff_interposer::protocol::virtual_gpu::Variable;

use crate::disassembler::Disassembler;
use crate::memory::layout;
use crate::platform::GpuTarget;
use crate::recording::{Code, Data, Recording, RecordingError};
use crate::zeinfo::{self, SYMBOL_TABLE_KERNEL};

const R_ZE_SYM_ADDR: u32 = 1;
const R_ZE_SYM_ADDR_32: u32 = 2;
const R_ZE_SYM_ADDR_32_HI: u32 = 3;
const NT_INTELGT_PRODUCT_FAMILY: u32 = 1;
/// A kernel that loads its own payload adds this symbol's value to the address in r0.0.
const CROSS_THREAD_OFFSET_SYMBOL: &str = "__INTEL_PATCH_CROSS_THREAD_OFFSET_OFF_R0";
/// The room for the implicit arguments, which lie at that address.
const CROSS_THREAD_OFFSET: u16 = 192;
/// A symbol with one of these prefixes gets its value from the driver, and not from another module.
const DRIVER_SYMBOLS: [&str; 2] = ["__INTEL_", "__SubDeviceID"];
/// The least distance between data sections that lie close together.
const SECTION_GAP: u64 = 1 << 20;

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

    /// Disassembles a zebin with the system's IGC. `origin` says in one line what compiled it.
    pub fn from_zebin(bytes: &[u8], origin: String) -> Result<Self, RecordingError> {
        Self::disassemble(bytes, origin, &Disassembler::of_system(), Placement::Usual)
    }

    pub(crate) fn disassemble(
        zebin: &[u8],
        origin: String,
        disassembler: &Disassembler,
        placement: Placement,
    ) -> Result<Self, RecordingError> {
        let elf = Elf::parse(zebin)?;
        let Some(target) = product_family(&elf)?.and_then(GpuTarget::from_product_family) else {
            return Err(RecordingError::Zebin(
                "it is not marked as code for a GPU that is emulated".to_owned(),
            ));
        };

        let mut recording = Self::new(target, origin);
        recording.spirv = section_data(&elf, ".spv")?.unwrap_or_default().to_vec();
        recording.build_options = section_text(&elf, ".misc.buildOptions")?;
        recording.ze_info = section_text(&elf, ".ze_info")?.unwrap_or_default();

        let data_layout = DataLayout::of(&elf, placement);
        let mut unresolved_in_data = None;
        let mut codes = Vec::new();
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
                    cross_thread_offset: relocated.cross_thread_offset,
                    listing: String::new(),
                });
                codes.push(relocated.bytes);
            }
        }
        for (kernel, listing) in recording
            .kernels
            .iter_mut()
            .zip(disassembler.run(&codes, target)?)
        {
            kernel.listing = listing;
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

/// Returns the contents of a section, if the bytes are a zebin that has it.
pub(crate) fn section<'a>(zebin: &'a [u8], name: &str) -> Option<&'a [u8]> {
    section_data(&Elf::parse(zebin).ok()?, name).ok()?
}

/// The SPIR-V that a zebin was compiled from.
#[non_exhaustive]
pub struct EmbeddedSource {
    /// The module.
    pub spirv: Vec<u8>,
    /// The options that it was compiled with.
    pub options: String,
}

impl EmbeddedSource {
    /// Returns `None` unless the bytes are a zebin that holds all that it was compiled from.
    pub fn of(zebin: &[u8]) -> Option<Self> {
        let elf = Elf::parse(zebin).ok()?;
        let constants = section_data(&elf, ".misc.specConstantsIds").ok()?;
        if constants.is_some_and(|ids| !ids.is_empty()) {
            return None;
        }
        let options = section_text(&elf, ".misc.buildOptions").ok()?;
        Some(Self {
            spirv: section_data(&elf, ".spv").ok()??.to_vec(),
            options: options.unwrap_or_default(),
        })
    }
}

/// What a zebin shares with the program and with other modules.
pub(crate) struct Symbols {
    /// Whether any of its data can be written or has a name.
    pub has_variables: bool,
    /// The room that its data take, if they lie close together.
    pub data_bytes: u64,
    /// The variables that have names. Each address counts from the start of the data.
    pub variables: Vec<Variable>,
    /// The first symbol that it uses and does not define.
    pub missing_import: Option<String>,
}

impl Symbols {
    pub fn of(zebin: &[u8]) -> Result<Self, RecordingError> {
        let elf = Elf::parse(zebin)?;
        let data_layout = DataLayout::of(&elf, Placement::From(0));
        let mut variables = Vec::new();
        let mut missing_import = None;
        for symbol in elf.symbols().filter(|symbol| symbol.is_global()) {
            let name = symbol.name()?;
            let section = symbol.section_index();
            if let Some(base) = section.and_then(|index| data_layout.address_of(index)) {
                variables.push(Variable {
                    name: name.to_owned(),
                    address: base.wrapping_add(symbol.address()),
                    size: symbol.size(),
                });
            } else if symbol.is_undefined() && !DRIVER_SYMBOLS.iter().any(|it| name.starts_with(it))
            {
                missing_import.get_or_insert(name.to_owned());
            }
        }
        let has_section = |name| elf.section_by_name(name).is_some();
        let is_writable = has_section(".data.global") || has_section(".bss.global");
        Ok(Self {
            has_variables: is_writable || !variables.is_empty(),
            data_bytes: data_layout.end,
            variables,
            missing_import,
        })
    }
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

/// Where the data sections of a module lie. They are in the order of the file.
#[derive(Clone, Copy)]
pub(crate) enum Placement {
    /// At evenly spaced addresses, which are the same for every module.
    Usual,
    /// Close together, from this address on.
    From(u64),
}

/// The address of each data section.
struct DataLayout {
    sections: Vec<(SectionIndex, u64)>,
    end: u64,
}

impl DataLayout {
    fn of(elf: &Elf, placement: Placement) -> Self {
        let mut sections = Vec::new();
        let mut end = match placement {
            Placement::Usual => layout::DATA,
            Placement::From(address) => address,
        };
        for section in elf.sections() {
            if let Ok(name) = section.name()
                && (name.starts_with(".data.") || name.starts_with(".bss."))
            {
                sections.push((section.index(), end));
                end += match placement {
                    Placement::Usual => layout::MAX_DATA_BYTES,
                    Placement::From(_) => {
                        let size = section.size().min(layout::MAX_DATA_BYTES);
                        size.next_multiple_of(SECTION_GAP) + SECTION_GAP
                    }
                };
            }
        }
        Self { sections, end }
    }

    /// Returns `None` for a section that holds no data.
    fn address_of(&self, section: SectionIndex) -> Option<u64> {
        let (_, address) = self.sections.iter().find(|(other, _)| *other == section)?;
        Some(*address)
    }
}

/// The contents of a section, with its relocations applied.
struct Relocated {
    bytes: Vec<u8>,
    /// A description of the first relocation that could not be applied.
    unresolved: Option<String>,
    /// The value that [`CROSS_THREAD_OFFSET_SYMBOL`] was given, if the section uses it.
    cross_thread_offset: Option<u16>,
}

fn relocate(elf: &Elf, section: &Section, data_layout: &DataLayout) -> object::Result<Relocated> {
    let mut bytes = section.data()?.to_vec();
    let mut unresolved = None;
    let mut cross_thread_offset = None;
    for (offset, relocation) in section.relocations() {
        let RelocationTarget::Symbol(symbol_index) = relocation.target() else {
            continue;
        };
        let RelocationFlags::Elf { r_type } = relocation.flags() else {
            continue;
        };

        let symbol = elf.symbol_by_index(symbol_index)?;
        let symbol_section = symbol.section_index();
        let value = match symbol_section.and_then(|index| data_layout.address_of(index)) {
            Some(base) => base.wrapping_add(symbol.address()),
            None if symbol.name()? == CROSS_THREAD_OFFSET_SYMBOL => {
                cross_thread_offset = Some(CROSS_THREAD_OFFSET);
                CROSS_THREAD_OFFSET.into()
            }
            None => {
                unresolved.get_or_insert(format!("the address of {}", symbol.name()?));
                continue;
            }
        };

        let address = value.wrapping_add_signed(relocation.addend());
        let site = bytes.get_mut(offset as usize..).unwrap_or_default();
        if patch(site, r_type, address).is_none() {
            unresolved.get_or_insert(format!(
                "a relocation of type {r_type} at byte {offset} of {}",
                section.name()?
            ));
        }
    }
    Ok(Relocated {
        bytes,
        unresolved,
        cross_thread_offset,
    })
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
