//! Copies the headers that a source includes, at the moment of its build.
//!
//! The program may change or delete them later, and a saved case must do without them. So each is
//! copied under a new name into one folder, and each `#include` is rewritten to that name. No
//! condition is evaluated: a header that cannot be found is left for the compiler to complain about.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use sha2::{Digest, Sha256};

use crate::source::SourceFile;
use crate::text::{self, pattern};

const MAX_HEADERS: usize = 4096;

/// The first group is the directive, and the second or the third the header's name.
static INCLUDE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^([ \t]*#[ \t]*include[ \t]*)(?:"([^"\n]+)"|<([^>\n]+)>)"#));

/// Where a build looks for headers.
pub struct Search {
    /// The names and texts of the headers that the program handed to the compiler.
    pub given: Vec<(String, String)>,
    /// The folders of `-I`, and then the program's working directory.
    pub folders: Vec<PathBuf>,
}

/// A source that needs no file but its own `headers`.
pub struct Gathered {
    pub source: String,
    /// The name and the text of each.
    pub headers: Vec<(String, String)>,
}

#[derive(Clone, PartialEq)]
enum Origin {
    Source,
    Given(usize),
    File(PathBuf),
}

struct Text {
    origin: Origin,
    /// The name by which it was first included.
    name: String,
    contents: String,
    /// For each of its `#include`s, the index of the text that it names.
    includes: Vec<Option<usize>>,
}

/// Whether a source names a header through a macro, which only a preprocessor can follow.
pub fn has_computed_include(source: &str) -> bool {
    static COMPUTED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^[ \t]*#[ \t]*include[ \t]+\w"));
    source.contains("include") && COMPUTED.is_match(source)
}

impl Search {
    pub fn gather(&self, source: String) -> Gathered {
        if !source.contains("include") {
            let headers = Vec::new();
            return Gathered { source, headers };
        }
        let texts = self.find_all(source);

        // Equal sources with equal headers get equal names, and so share their module.
        let mut hasher = Sha256::new();
        for text in &texts[1..] {
            hasher.update(format!(
                "{:?}",
                (&text.name, &text.contents, &text.includes)
            ));
        }
        let hash = hex::encode(&hasher.finalize()[..8]);
        let name_of = |index: usize| format!("header-{hash}-{index}.h");

        let mut headers = Vec::new();
        for (index, text) in texts.iter().enumerate().skip(1) {
            let line = format!("#line 1 {}\n", text::c_string(&text.name));
            headers.push((name_of(index), line + &text.rewritten(name_of)));
        }
        Gathered {
            source: texts[0].rewritten(name_of),
            headers,
        }
    }

    /// Returns the source, and after it all that it may include.
    fn find_all(&self, source: String) -> Vec<Text> {
        let mut texts = vec![Text::new(Origin::Source, "", source)];
        let mut next = 0;
        while let Some(text) = texts.get(next) {
            let includer = text.origin.clone();
            let names: Vec<_> = INCLUDE
                .captures_iter(&text.contents)
                .map(header_name)
                .collect();
            for name in names {
                let index = self.find(&name, &includer).and_then(|origin| {
                    let known = texts.iter().position(|text| text.origin == origin);
                    known.or_else(|| self.add(origin, &name, &mut texts))
                });
                texts[next].includes.push(index);
            }
            next += 1;
        }
        texts
    }

    fn find(&self, name: &str, includer: &Origin) -> Option<Origin> {
        let given_as = |path: &Path| {
            let mut names = self.given.iter().map(|(given, _)| Path::new(given));
            names.position(|given| given == path).map(Origin::Given)
        };
        let file_in = |folder: &Path| {
            let path = folder.join(name).canonicalize().ok()?;
            path.is_file().then_some(Origin::File(path))
        };
        let beside_includer = match includer {
            Origin::Source => None,
            Origin::Given(index) => {
                given_as(&Path::new(&self.given[*index].0).with_file_name(name))
            }
            Origin::File(path) => path.parent().and_then(file_in),
        };
        beside_includer
            .or_else(|| given_as(Path::new(name)))
            .or_else(|| self.folders.iter().find_map(|folder| file_in(folder)))
    }

    fn add(&self, origin: Origin, name: &str, texts: &mut Vec<Text>) -> Option<usize> {
        let contents = match &origin {
            Origin::Given(index) => self.given[*index].1.clone(),
            Origin::File(path) if texts.len() <= MAX_HEADERS => {
                SourceFile::read(path).ok()?.text.clone()
            }
            _ => return None,
        };
        texts.push(Text::new(origin, name, contents));
        Some(texts.len() - 1)
    }
}

impl Text {
    fn new(origin: Origin, name: &str, contents: String) -> Self {
        Self {
            origin,
            name: name.to_owned(),
            contents,
            includes: Vec::new(),
        }
    }

    fn rewritten(&self, name_of: impl Fn(usize) -> String) -> String {
        let mut includes = self.includes.iter();
        let rewrite = |found: &Captures| match includes.next() {
            Some(&Some(index)) => format!("{}\"{}\"", &found[1], name_of(index)),
            _ => found[0].to_owned(),
        };
        INCLUDE.replace_all(&self.contents, rewrite).into_owned()
    }
}

fn header_name(found: Captures) -> String {
    let name = found.get(2).or(found.get(3));
    name.map_or("", |name| name.as_str()).to_owned()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn headers_are_found_beside_their_includer_and_in_a_cycle() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("deep")).unwrap();
        fs::write(folder.path().join("deep/a.h"), "#include \"b.h\"\n").unwrap();
        fs::write(
            folder.path().join("deep/b.h"),
            " # include <deep/a.h> // b\n",
        )
        .unwrap();
        let search = Search {
            given: vec![("given.h".into(), "int given;".into())],
            folders: vec![folder.path().into()],
        };

        let source = "#include <deep/a.h>\n#include \"absent.h\"\n#include \"given.h\"\n";
        let Gathered { source, headers } = search.gather(source.into());
        let [(a, a_text), (given, given_text), (b, b_text)] = &headers[..] else {
            panic!("{headers:?}");
        };
        let expected = format!("#include \"{a}\"\n#include \"absent.h\"\n#include \"{given}\"\n");
        assert_eq!(source, expected);
        assert_eq!(*a_text, format!("#line 1 \"deep/a.h\"\n#include \"{b}\"\n"));
        assert_eq!(
            *b_text,
            format!("#line 1 \"b.h\"\n # include \"{a}\" // b\n")
        );
        assert_eq!(given_text, "#line 1 \"given.h\"\nint given;");
    }
}
