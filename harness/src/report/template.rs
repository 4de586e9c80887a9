//! Renders the templates of a report's files. The filters here escape a user's text, so that it
//! cannot become Markdown or C.

use std::sync::OnceLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};

use crate::text;

/// The name and the source of each template.
const TEMPLATES: [(&str, &str); 9] = [
    ("overview.html", include_str!("templates/overview.html.j2")),
    ("overview.md", include_str!("templates/overview.md.j2")),
    ("opencl.c", include_str!("templates/opencl.c.j2")),
    ("diff.svg", include_str!("templates/diff.svg.j2")),
    ("images.svg", include_str!("templates/images.svg.j2")),
    ("issue.md", include_str!("templates/issue.md.j2")),
    ("repro.c", include_str!("templates/repro.c.j2")),
    ("recipes.c", include_str!("templates/recipes.c.j2")),
    ("level_zero.c", include_str!("templates/level_zero.c.j2")),
];

/// The fewest backticks around inline code, and around a block of code.
const MIN_SPAN_BACKTICKS: usize = 1;
const MIN_BLOCK_BACKTICKS: usize = 3;

/// Stands in for `|`, which would end a cell of a Markdown table.
const BROKEN_BAR: &str = "\u{a6}";

pub fn render(name: &str, context: Value) -> Result<String, minijinja::Error> {
    // Parsing the templates takes longer than rendering one.
    static ENVIRONMENT: OnceLock<Environment> = OnceLock::new();
    let environment = match ENVIRONMENT.get() {
        Some(environment) => environment,
        None => {
            let parsed = environment()?;
            ENVIRONMENT.get_or_init(|| parsed)
        }
    };
    environment.get_template(name)?.render(context)
}

fn environment() -> Result<Environment<'static>, minijinja::Error> {
    let syntax = SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .keep_trailing_newline(true)
        .build()?;

    let mut environment = Environment::new();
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
    environment.add_filter("sentence", |text: &str| sentence(text));
    environment.add_filter("fenced", |text: &str, language: &str| {
        code_block(text, language)
    });
    environment.add_filter("c_string", |text: &str| text::c_string(text));
    for (name, source) in TEMPLATES {
        environment.add_template(name, source)?;
    }
    Ok(environment)
}

/// Formats text as inline code in Markdown. The result is safe in a cell of a table too.
fn code_span(text: &str) -> String {
    let text = text::printable(text)
        .replace('\n', "\\n")
        .replace('|', BROKEN_BAR);
    let fence = fence_for(&text, MIN_SPAN_BACKTICKS);
    let needs_padding = text.contains('`') || text.is_empty();
    let padding = if needs_padding { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// Formats a sentence that has its code between backticks. All the rest of it stays plain text.
fn sentence(text: &str) -> String {
    let mut markdown = String::new();
    for (index, part) in text.split('`').enumerate() {
        if index % 2 == 1 {
            markdown += &code_span(part);
            continue;
        }
        for character in text::printable(part).replace('\n', " ").chars() {
            if character.is_ascii_punctuation() && !",'-".contains(character) {
                markdown.push('\\');
            }
            markdown.push(character);
        }
    }
    markdown
}

/// Formats text as a fenced block of code in Markdown.
fn code_block(text: &str, language: &str) -> String {
    let fence = fence_for(text, MIN_BLOCK_BACKTICKS);
    let text = text::printable(text);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

/// Returns more backticks than the text has in a row, so that the text cannot close the fence.
fn fence_for(text: &str, min_backticks: usize) -> String {
    let longest_run = text
        .split(|character| character != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    "`".repeat(min_backticks.max(longest_run + 1))
}
