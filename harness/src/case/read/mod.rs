//! From a TOML file to a [`Case`].
//!
//! `node` wraps the TOML parser's tree, and `shape` lists the keys of each table. `kernel`,
//! `launch`, `buffers`, `args`, `images` and `recorded` each read one part of a case, and this file
//! reads the top level.

mod args;
mod buffers;
mod images;
mod kernel;
mod launch;
mod node;
mod recorded;
mod shape;

use std::path::Path;
use std::sync::Arc;

use toml::de::{DeTable, DeValue};

use self::launch::Counts;
use self::node::{Node, Table};
use super::{Before, Buffer, Case, Known, KnownKernel, Language};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::source::SourceFile;
use crate::verdict::Verdict;

/// The contents of a case file. Its known verdicts stand even if the rest is no valid case.
pub struct CaseFile {
    pub known: Vec<Known>,
    pub case: Result<Case, Rejection>,
}

impl CaseFile {
    pub fn read(path: &Path) -> Self {
        Self::try_read(path).unwrap_or_else(|rejection| Self {
            known: Vec::new(),
            case: Err(rejection),
        })
    }

    fn try_read(path: &Path) -> Result<Self, Rejection> {
        let source =
            SourceFile::read(path).map_err(|error| Rejection::unreadable(path, &error, None))?;
        if Language::of_file(path).is_some() {
            return Err(Diagnostic::new("this is a kernel, and not a case")
                .remedy("`zediff new` prints a case that fits it")
                .into());
        }
        Self::parse(&source, path.parent().unwrap_or(Path::new("")))
    }

    /// Parses a case whose paths start from `folder`.
    pub fn parse(source: &Arc<SourceFile>, folder: &Path) -> Result<Self, Rejection> {
        let document = parse_toml(source)?;
        let root = Node::new(source, &document).table(&shape::Case::keys())?;
        let read_entry = |node: Node| read_known(node.table(&shape::Known::keys())?);
        Ok(Self {
            known: Rejection::gather(root.zero_or_more("known").map(read_entry))?,
            case: read_case(root, folder),
        })
    }
}

impl KnownKernel {
    /// Reads a file that holds only `[[known]]` entries, each of which names its kernels.
    pub fn read_all(path: &Path) -> Result<Vec<Self>, Rejection> {
        let source =
            SourceFile::read(path).map_err(|error| Rejection::unreadable(path, &error, None))?;
        let document = parse_toml(&source)?;
        let root = Node::new(&source, &document).table(&shape::KnownKernels::keys())?;
        Rejection::gather(root.zero_or_more("known").map(|node| {
            let table = node.table(&shape::KnownKernel::keys())?;
            let kernel = table.required("kernel", "`kernel = \"PART\"`, a part of its name")?;
            Ok(Self {
                kernel: kernel.owned_string()?,
                known: read_known(table)?,
            })
        }))
    }
}

fn parse_toml(source: &Arc<SourceFile>) -> Result<toml::Spanned<DeValue<'_>>, Diagnostic> {
    let document = DeTable::parse(&source.text).map_err(|error| syntax_error(&error, source))?;
    Ok(toml::Spanned::new(
        0..0,
        DeValue::Table(document.into_inner()),
    ))
}

fn syntax_error(error: &toml::de::Error, source: &Arc<SourceFile>) -> Diagnostic {
    let span = error.span().map(|bytes| source.at(bytes));
    let remedy = span
        .as_ref()
        .and_then(|span| span.remedy_for_pasting("the case"));
    Diagnostic {
        message: format!("this is not valid TOML: {}", error.message()),
        span,
        remedy,
    }
}

fn read_case(root: Table, folder: &Path) -> Result<Case, Rejection> {
    let kernel_node = root.required("kernel", "a [kernel] table with `file` and `args`")?;
    let kernel_table = kernel_node.table(&shape::Kernel::keys())?;

    let launch_node = root.required("launch", "a [launch] table with `groups` and `group_size`")?;
    let launch_table = launch_node.table(&shape::Launch::keys())?;
    let launch = launch::read(launch_table, Counts::Required)?;

    let buffers = match root.get("buffers") {
        Some(node) => buffers::read(node, &launch, folder)?,
        None => Vec::new(),
    };

    let links = root.zero_or_more("links").map(Node::owned_string);
    let before = root.zero_or_more("before");
    let read_recorded = |node| recorded::read(node, &buffers, &launch, folder).map(Arc::new);
    Ok(Case {
        description: root.optional_string("description")?,
        links: links.collect::<Result<_, _>>()?,
        args: args::read(kernel_table, &buffers)?,
        kernel: kernel::read(kernel_table, folder)?,
        recorded: root.optional("recorded", read_recorded)?,
        launch,
        before: Rejection::gather(before.map(|node| read_before(node, &buffers)))?,
        buffers,
    })
}

fn read_before(node: Node, buffers: &[Buffer]) -> Result<Before, Rejection> {
    let table = node.table(&shape::Before::keys())?;
    Ok(Before {
        entry: kernel::read_entry(table)?,
        args: args::read(table, buffers)?,
        launch: launch::read(table, Counts::DefaultToOne)?,
    })
}

fn read_known(table: Table) -> Result<Known, Rejection> {
    let verdict = table.required("verdict", "`verdict = \"diverged\"`, or whichever is known")?;
    Ok(Known {
        verdict: read_verdict(verdict)?,
        device: table.optional_string("device")?,
        link: table.optional_string("link")?,
    })
}

fn read_verdict(node: Node) -> Result<Verdict, Diagnostic> {
    let name = node.string()?;
    let verdict = Verdict::all().find(|verdict| verdict.name() == name);
    verdict.ok_or_else(|| {
        node.diagnostic(format!("there is no verdict `{name}`"))
            .choose_from(name, Verdict::all().map(Verdict::name))
    })
}
