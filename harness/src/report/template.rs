//! The templates of a report's files, and the filters that keep a user's text as text in each language.

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};

use crate::text;

const TEMPLATES: [(&str, &str); 8] = [
    ("overview.html", include_str!("templates/overview.html.j2")),
    ("overview.md", include_str!("templates/overview.md.j2")),
    ("opencl.c", include_str!("templates/opencl.c.j2")),
    ("diff.svg", include_str!("templates/diff.svg.j2")),
    ("issue.md", include_str!("templates/issue.md.j2")),
    ("repro.c", include_str!("templates/repro.c.j2")),
    ("recipes.c", include_str!("templates/recipes.c.j2")),
    ("level_zero.c", include_str!("templates/level_zero.c.j2")),
];

pub fn render(name: &str, context: Value) -> Result<String, minijinja::Error> {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .keep_trailing_newline(true)
        .build()?;
    environment.set_syntax(syntax);
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_auto_escape_callback(|name| {
        if name.ends_with(".svg") || name.ends_with(".html") {
            AutoEscape::Html
        } else {
            AutoEscape::None
        }
    });
    environment.add_filter("code", |text: &str| code_span(text));
    environment.add_filter("fenced", |text: &str, language: &str| {
        fenced(text, language)
    });
    environment.add_filter("c_string", |text: &str| text::c_string(text));
    TEMPLATES
        .into_iter()
        .try_for_each(|(name, source)| environment.add_template(name, source))?;
    environment.get_template(name)?.render(context)
}

/// More backticks than the text has in a row.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(
        text.split(|character| character != '`')
            .map(|run| run.len() + 1)
            .fold(least, usize::max),
    )
}

/// Safe in a table's cell too.
fn code_span(text: &str) -> String {
    let text = text::printable(text)
        .replace('\n', "\\n")
        .replace('|', "\u{a6}");
    let (fence, gap) = (
        fence(&text, 1),
        if text.contains('`') || text.is_empty() {
            " "
        } else {
            ""
        },
    );
    format!("{fence}{gap}{text}{gap}{fence}")
}

fn fenced(text: &str, language: &str) -> String {
    let fence = fence(text, 3);
    format!(
        "{fence}{language}\n{}\n{fence}",
        text::printable(text).trim_end()
    )
}
