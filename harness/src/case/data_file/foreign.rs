//! Recognising the formats that people keep arrays in and zediff does not read. Taking their bytes
//! as raw elements would silently give a kernel garbage.

use crate::diagnostic::Diagnostic;
use crate::element::ElementType;

const SAVE: &str = "save the array with `np.save`";
const UNPACK: &str = "unpack it first";
/// A few raw bytes can look like text by chance.
const MIN_TEXT_BYTES: usize = 8;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// A format, which is recognised by any of its magic numbers or extensions.
struct ForeignFormat {
    /// Completes the sentence "it is ...".
    name: &'static str,
    magic: &'static [&'static [u8]],
    extensions: &'static [&'static str],
    remedy: &'static str,
}

/// No kernel takes one of these as its input.
const ARRAY_FORMATS: [ForeignFormat; 8] = [
    ForeignFormat {
        name: "an archive of NumPy arrays",
        magic: &[],
        extensions: &["npz"],
        remedy: "save one of its arrays, as in `np.save('a.npy', np.load('all.npz')['a'])`",
    },
    ForeignFormat {
        name: "a Git LFS pointer",
        magic: &[b"version https://git-lfs"],
        extensions: &[],
        remedy: "fetch the data with `git lfs pull`",
    },
    ForeignFormat {
        name: "named .npy and has no NumPy header",
        magic: &[],
        extensions: &["npy"],
        remedy: SAVE,
    },
    ForeignFormat {
        name: "HDF5",
        magic: &[b"\x89HDF\r\n\x1a\n"],
        extensions: &["h5", "hdf5", "jld", "jld2"],
        remedy: SAVE,
    },
    ForeignFormat {
        name: "a MATLAB file",
        magic: &[b"MATLAB 5.0", b"MATLAB 7.3"],
        extensions: &[],
        remedy: SAVE,
    },
    ForeignFormat {
        name: "a Python pickle",
        magic: &[],
        extensions: &["pkl", "pickle", "pt", "pth"],
        remedy: SAVE,
    },
    ForeignFormat {
        name: "a file of tensors",
        magic: &[b"GGUF\x03\0\0\0"],
        extensions: &["safetensors"],
        remedy: SAVE,
    },
    ForeignFormat {
        name: "a table",
        magic: &[b"ARROW1\0\0"],
        extensions: &["parquet", "xlsx", "xls"],
        remedy: SAVE,
    },
];

/// A kernel that decodes one of these takes it as bytes, so they are refused only for a buffer of
/// wider elements.
const BYTE_FORMATS: [ForeignFormat; 4] = [
    ForeignFormat {
        name: "a zip archive",
        magic: &[b"PK\x03\x04"],
        extensions: &[],
        remedy: UNPACK,
    },
    ForeignFormat {
        name: "compressed",
        magic: &[
            b"\x1f\x8b\x08\0",
            b"\x1f\x8b\x08\x08",
            b"\x28\xb5\x2f\xfd",
            b"\xfd7zXZ\0",
        ],
        extensions: &["gz", "bz2", "xz", "zst"],
        remedy: UNPACK,
    },
    ForeignFormat {
        name: "a picture",
        magic: &[b"\x89PNG\r\n\x1a\n"],
        extensions: &["jpg", "jpeg", "tif", "tiff", "bmp"],
        remedy: "save its pixels with `np.save`",
    },
    TEXT,
];

const TEXT: ForeignFormat = ForeignFormat {
    name: "text",
    magic: &[],
    extensions: &["csv", "tsv", "json"],
    remedy: "put the numbers in `data = [...]`, or save `np.loadtxt(...)` with `np.save`",
};

/// Checks that a file is in none of the known formats, so that its bytes can be taken as elements.
/// `extension` is in lower case.
pub fn check_is_raw(extension: &str, bytes: &[u8], ty: ElementType) -> Result<(), Diagnostic> {
    let Some(ForeignFormat { name, remedy, .. }) = detect(extension, bytes, ty) else {
        return Ok(());
    };
    let message = format!("it is {name}, and zediff reads .npy files and raw elements");
    let remedy = format!("{remedy}; to take its raw bytes as the elements, add `format = \"raw\"`");
    Err(Diagnostic::new(message).remedy(remedy))
}

fn detect(extension: &str, bytes: &[u8], ty: ElementType) -> Option<&'static ForeignFormat> {
    let is_wide = ty.size() > 1;
    let matches = |format: &&ForeignFormat| {
        format.extensions.contains(&extension)
            || format.magic.iter().any(|magic| bytes.starts_with(magic))
    };
    if let Some(format) = ARRAY_FORMATS.iter().find(matches) {
        return Some(format);
    }
    if is_wide && let Some(format) = BYTE_FORMATS.iter().find(matches) {
        return Some(format);
    }

    let is_named_as_text = ["txt", "csv", "tsv", "json"].contains(&extension);
    if (is_named_as_text || bytes.len() >= MIN_TEXT_BYTES) && is_list_of_numbers(bytes) {
        return Some(&TEXT);
    }
    if is_wide && is_named_as_text && is_text(bytes) {
        return Some(&TEXT);
    }
    None
}

/// Whether these are numbers as a person or `np.savetxt` writes them, perhaps under a line of
/// headings.
fn is_list_of_numbers(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else {
        return false;
    };
    let text = text.trim_start_matches(BYTE_ORDER_MARK);
    if has_only_numbers(text) {
        return true;
    }
    match text.split_once('\n') {
        Some((headings, rows)) => is_text(headings.as_bytes()) && has_only_numbers(rows),
        None => false,
    }
}

/// Whether a text has at least one number and one separator, and nothing else.
fn has_only_numbers(text: &str) -> bool {
    let is_separator =
        |character: char| character.is_ascii_whitespace() || ",;[]".contains(character);
    let mut words = text
        .split(is_separator)
        .filter(|word| !word.is_empty())
        .peekable();
    words.peek().is_some()
        && text.contains(is_separator)
        && words.all(|word| word.parse::<f64>().is_ok())
}

fn is_text(bytes: &[u8]) -> bool {
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    !has_errors
        && text
            .chars()
            .all(|character| !character.is_control() || character.is_ascii_whitespace())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::ElementType::{F32, U8};

    #[test]
    fn numbers_in_text_are_refused_under_any_name_and_for_any_type() {
        for text in [
            "1.5,2.5,3.5\n",
            "\u{feff}x;y\r\n1;-2e3\r\n",
            "[[1, 2], [3, nan]]",
        ] {
            assert!(check_is_raw("dat", text.as_bytes(), F32).is_err(), "{text}");
            assert!(check_is_raw("dat", text.as_bytes(), U8).is_err(), "{text}");
        }
    }

    #[test]
    fn a_kernel_may_take_prose_or_compressed_data_as_bytes() {
        for (extension, bytes) in [
            ("txt", &b"some words to hash\n"[..]),
            ("gz", b"\x1f\x8b\x08\0rest"),
        ] {
            assert!(check_is_raw(extension, bytes, U8).is_ok());
            assert!(check_is_raw(extension, bytes, F32).is_err());
        }
    }

    #[test]
    fn ordinary_elements_are_taken() {
        let floats = [1.5_f32, 2.5, -3.0].map(f32::to_le_bytes).concat();
        for bytes in [&floats[..], &[0; 64], &[b' '; 64], &[b'7'; 64], b"1 2\n"] {
            assert!(check_is_raw("bin", bytes, F32).is_ok(), "{bytes:?}");
        }
    }
}
