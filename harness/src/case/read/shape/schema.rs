//! Generates the JSON Schema of a case file, and checks that `case.schema.json` is up to date.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::{env, fs};

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::{Address, Case, Image, Local, Sampler};
use crate::case::{self, Allowance, FrontEnd, Translator};
use crate::element::ElementType;
use crate::image::ORDERS;
use crate::verdict::Verdict;

#[test]
fn the_schema_file_is_current() {
    // Draft 7 is the one that editors know best.
    let schema = SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<Case>();
    let generated = format!("{:#}\n", schema.to_value());

    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/case/case.schema.json");
    if env::var_os("INSTA_UPDATE").is_some_and(|mode| mode == "always") {
        fs::write(path, &generated).unwrap();
    }
    let committed = fs::read_to_string(path).unwrap();
    assert_eq!(committed, generated, "`just bless` renews {path}");
}

#[derive(JsonSchema)]
#[schemars(untagged, deny_unknown_fields)]
pub enum Argument {
    /// A buffer's name.
    Buffer(String),
    Address(Address),
    Local(Local),
    Image(Image),
    Sampler {
        sampler: Sampler,
    },
    Null {
        null: bool,
    },
    Struct {
        r#struct: Vec<Argument>,
    },
    /// Numbers and addresses end to end, for a value of any type with as many bytes.
    Packed {
        packed: Vec<Argument>,
    },
    Numbers(Numbers),
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub enum Either<A, B> {
    First(A),
    Second(B),
}

pub type OneOrMore<T> = Either<T, Vec<T>>;
/// A number, or a string that holds a number or an expression.
pub type Value = Either<f64, String>;

// These types exist only to have the schemas below.
pub struct Memory;
pub struct Channels;
pub struct Addressing;
pub struct Filter;
pub struct Raw;
pub struct Numbers;

/// Gives a type the schema that a function makes.
macro_rules! schema {
    ($ty:ident, $make:expr) => {
        impl JsonSchema for $ty {
            fn schema_name() -> Cow<'static, str> {
                stringify!($ty).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                let make: fn(&mut SchemaGenerator) -> Schema = $make;
                make(generator)
            }
        }
    };
}

fn one_of(names: impl IntoIterator<Item = &'static str>) -> Schema {
    json_schema!({ "enum": Vec::from_iter(names) })
}

schema!(Verdict, |_| one_of(Verdict::all().map(Verdict::name)));
schema!(Translator, |_| one_of(
    Translator::ALL.map(Translator::name)
));
schema!(ElementType, |_| one_of(
    ElementType::all().map(ElementType::name)
));
schema!(Memory, |_| one_of(
    case::Buffer::MEMORY_NAMES.map(|(name, _)| name)
));
schema!(FrontEnd, |_| one_of(FrontEnd::NAMES.map(|(name, _)| name)));
schema!(Allowance, |_| one_of(
    Allowance::NAMES.map(|(name, _)| name)
));
schema!(Channels, |_| one_of(ORDERS.map(|(name, _)| name)));
schema!(Addressing, |_| one_of(
    case::ADDRESSING_NAMES.map(|(name, _)| name)
));
schema!(Filter, |_| one_of(case::FILTER_NAMES.map(|(name, _)| name)));
schema!(Raw, |_| one_of(["raw"]));
schema!(Numbers, |generator| {
    let lanes = generator.subschema_for::<OneOrMore<Value>>();
    let by_type: BTreeMap<_, _> = ElementType::all().map(|ty| (ty.name(), &lanes)).collect();
    json_schema!({
        "type": "object",
        "properties": by_type,
        "additionalProperties": lanes,
        "minProperties": 1,
        "maxProperties": 1,
    })
});
