//! From a TOML file to a [`Case`].

mod args;
mod buffers;
mod kernel;
mod node;
mod shape;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use zediff_reference::Launch;

use self::node::{Node, Table};
pub use self::shape::schema;
use super::{Before, Buffer, Case, Known};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::element::ElementType;
use crate::source::SourceFile;
use crate::verdict::Verdict;

/// What a file says. Its known verdicts stand even if the rest is no valid case.
pub struct CaseFile {
    pub known: Vec<Known>,
    pub case: Result<Case, Rejection>,
}

impl CaseFile {
    pub fn read(path: &Path) -> Self {
        let folder = path.parent().unwrap_or(Path::new(""));
        let is_kernel = super::Language::of_file(path).is_some();
        let file = match SourceFile::read(path) {
            Ok(_) if is_kernel => Err(Diagnostic::new("this is a kernel, and not a case")
                .remedy("`zediff new` prints a case that fits it")
                .into()),
            Ok(source) => Self::parse(&source, folder),
            Err(error) => Err(Rejection::unreadable(path, &error, None)),
        };
        file.unwrap_or_else(|rejection| Self {
            known: Vec::new(),
            case: Err(rejection),
        })
    }

    /// Paths in the case start from `folder`.
    pub fn parse(source: &Arc<SourceFile>, folder: &Path) -> Result<Self, Rejection> {
        let document =
            DeTable::parse(&source.text).map_err(|error| syntax_fault(&error, source))?;
        let document = Spanned::new(0..0, DeValue::Table(document.into_inner()));
        let root = Node::new(source, &document).table(&shape::Case::keys())?;
        let known = Rejection::gather(
            root.get("known")
                .into_iter()
                .flat_map(Node::one_or_more)
                .map(known),
        )?;
        Ok(Self {
            known,
            case: case(root, folder),
        })
    }
}

fn syntax_fault(error: &toml::de::Error, source: &Arc<SourceFile>) -> Diagnostic {
    let span = error.span().map(|range| source.at(range));
    let remedy = span
        .as_ref()
        .and_then(|span| span.remedy_for_pasting("the case"));
    Diagnostic {
        message: format!("this is not valid TOML: {}", error.message()),
        span,
        remedy,
    }
}

fn case(root: Table, folder: &Path) -> Result<Case, Rejection> {
    let kernel = root
        .required("kernel", "a [kernel] table with `file` and `args`")?
        .table(&shape::Kernel::keys())?;
    let launch_node = root.required("launch", "a [launch] table with `groups` and `group_size`")?;
    let launch = launch(launch_node.table(&shape::Launch::keys())?, false)?;
    let buffers = root
        .optional("buffers", |node| buffers::read(node, &launch, folder))?
        .unwrap_or_default();
    let links = root
        .get("links")
        .into_iter()
        .flat_map(Node::one_or_more)
        .map(|link| link.string().map(String::from));
    let case = Case {
        description: root.text("description")?,
        links: links.collect::<Result<_, _>>()?,
        args: match kernel.get("args") {
            Some(node) => node.placed(args::list(node, &buffers)?),
            None => kernel.node.placed(Vec::new()),
        },
        kernel: kernel::read(kernel, folder)?,
        launch: launch_node.placed(launch),
        before: Rejection::gather(
            root.get("before")
                .into_iter()
                .flat_map(Node::one_or_more)
                .map(|node| before(node, &buffers)),
        )?,
        buffers,
    };
    Ok(case)
}

fn before(node: Node, buffers: &[Buffer]) -> Result<Before, Rejection> {
    let table = node.table(&shape::Before::keys())?;
    Ok(Before {
        entry: table.optional("entry", |node| {
            node.string().map(|name| node.placed(name.to_owned()))
        })?,
        args: table
            .optional("args", |node| {
                args::list(node, buffers).map(|args| node.placed(args))
            })?
            .unwrap_or(node.placed(Vec::new())),
        launch: node.placed(launch(table, true)?),
    })
}

/// With `has_defaults`, a count that is left out is 1.
fn launch(table: Table, has_defaults: bool) -> Result<Launch, Rejection> {
    let (node, mut dimensions) = (table.node, 1);
    let mut extent = |node: Option<Node>, least: u64, most: u64| {
        let mut extent = [least; 3];
        let Some(node) = node else { return Ok(extent) };
        let sides = node.one_or_more();
        if !(1..=3).contains(&sides.len()) {
            let diagnostic =
                node.diagnostic(format!("a launch cannot have {} dimensions", sides.len()));
            return Err(diagnostic.remedy("give a number, or a list of one to three"));
        }
        dimensions = dimensions.max(sides.len() as u32);
        for (side, node) in extent.iter_mut().zip(sides) {
            *side = node.bounded(least, most)?;
        }
        Ok(extent)
    };
    let mut counts = |key, example| {
        extent(
            if has_defaults {
                table.get(key)
            } else {
                Some(table.required(key, example)?)
            },
            1,
            u32::MAX.into(),
        )
        .map(|sides| sides.map(|side| side as u32))
    };
    let (groups, group_size) = (
        counts("groups", "`groups = 1`")?,
        counts("group_size", "`group_size = 16`")?,
    );
    let offset = extent(table.get("offset"), 0, u64::MAX - Launch::MAX_ITEMS)?;
    let launch = Launch {
        groups,
        group_size,
        offset,
        dimensions,
    };

    let limits = [
        ("a group", launch.items_per_group(), Launch::MAX_GROUP_SIZE),
        ("a launch", launch.items(), Launch::MAX_ITEMS),
    ];
    match limits.into_iter().find(|(_, items, limit)| items > limit) {
        Some((what, items, limit)) => Err(node
            .diagnostic(format!(
                "{items} work-items pass the limit of {limit} for {what}"
            ))
            .remedy("use fewer")
            .with_verdict(Verdict::Unsupported)),
        None => Ok(launch),
    }
}

fn known(node: Node) -> Result<Known, Rejection> {
    let table = node.table(&shape::Known::keys())?;
    let node = table.required("verdict", "`verdict = \"diverged\"`, or whichever is known")?;
    let name = node.string()?;
    let verdict = Verdict::all()
        .find(|verdict| verdict.name() == name)
        .ok_or_else(|| {
            node.diagnostic(format!("there is no verdict `{name}`"))
                .choose_from(name, Verdict::all().map(Verdict::name))
        })?;
    Ok(Known {
        verdict,
        device: table.text("device")?,
        link: table.text("link")?,
    })
}

fn element_type(name: &str, node: Node) -> Result<ElementType, Rejection> {
    ElementType::from_name(name).ok_or_else(|| {
        let types = crate::text::joined(ElementType::all(), " ");
        let remedy = format!("the types are {types}; a vector is stored as its lanes");
        node.diagnostic(format!("there is no type `{name}`"))
            .remedy(remedy)
            .into()
    })
}

/// A file that the case names, and that exists.
fn existing_file(node: Node, folder: &Path) -> Result<PathBuf, Rejection> {
    let path = folder.join(node.string()?);
    let found = path.metadata().and_then(|file| {
        if file.is_dir() {
            Err(io::ErrorKind::IsADirectory.into())
        } else {
            Ok(())
        }
    });
    found.map_err(|error| Rejection::unreadable(&path, &error, Some(&node.span())))?;
    Ok(path)
}
