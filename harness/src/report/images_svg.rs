//! Draws `images.svg`, which shows each wrong image as expected, as the device left it, and as
//! their difference. The layers or slices of an image stand one below the other.

use std::error::Error;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use minijinja::{Value, context};
use zediff_reference::Image;

use super::template;
use crate::element::ElementType;
use crate::image::StoredChannel;
use crate::oracle::{Assessment, Mismatch, Pixels};
use crate::text;

/// The longer side of a panel, in pixels of the screen. It is also the most cells along a side.
const PANEL_SIDE: usize = 256;
/// The shorter side of a panel is stretched to at least this.
const MIN_PANEL_SIDE: usize = 24;
/// The index of alpha among a pixel's components.
const ALPHA: usize = 3;

type Colour = [u8; 3];
const RIGHT: Colour = [0xff, 0xff, 0xff];
const LEAST_WRONG: Colour = [0xf0, 0x8a, 0x3c];
const MOST_WRONG: Colour = [0x4a, 0x12, 0x00];
const NOT_A_NUMBER: Colour = [0xff, 0x00, 0xff];

/// Returns `None` if no image is wrong. `caption` says which device gave the wrong values.
pub fn draw(
    as_given: &Assessment,
    shrunk: Option<&Assessment>,
    caption: &str,
) -> Result<Option<String>, Box<dyn Error>> {
    let mut rows = Vec::new();
    for (case, assessment) in [("as given", Some(as_given)), ("shrunk", shrunk)] {
        for mismatch in assessment.iter().flat_map(|it| &it.mismatches) {
            let (Some(image), Some(pixels)) = (&mismatch.image, &mismatch.pixels) else {
                continue;
            };
            let picture = Picture::new(mismatch, image, pixels);
            for view in picture.views() {
                rows.push(picture.row(view, case)?);
            }
        }
    }
    if rows.is_empty() {
        return Ok(None);
    }
    let context = context! { rows, caption, side => PANEL_SIDE };
    Ok(Some(template::render("images.svg", context)?))
}

/// Which components a row of panels shows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum View {
    Colour,
    Alpha,
}

impl View {
    fn of_component(component: usize) -> Self {
        if component == ALPHA {
            Self::Alpha
        } else {
            Self::Colour
        }
    }
}

/// One wrong image.
struct Picture<'a> {
    mismatch: &'a Mismatch,
    image: &'a Image,
    pixels: &'a Pixels,
    /// For each channel, its component.
    components: &'static [usize],
    width: usize,
    /// The rows of all layers.
    height: usize,
    /// How many columns and rows of pixels one cell of a panel stands for.
    cell_size: [usize; 2],
}

/// The pixel that one cell of a panel shows.
#[derive(Clone, Copy)]
struct Cell {
    pixel: usize,
    /// The greatest error of the pixel's channels, if one is wrong.
    error: Option<f64>,
}

impl<'a> Picture<'a> {
    fn new(mismatch: &'a Mismatch, image: &'a Image, pixels: &'a Pixels) -> Self {
        let [width, rows, layers] = image.size.map(|side| side as usize);
        let height = rows * layers;
        Self {
            mismatch,
            image,
            pixels,
            components: image.format.order.components(),
            width,
            height,
            cell_size: [width, height].map(|side| side.div_ceil(PANEL_SIDE)),
        }
    }

    /// Lists the wrong elements that a view shows.
    fn wrong_elements(&self, view: View) -> impl Iterator<Item = usize> {
        let elements = self.mismatch.indices.iter().map(|&index| index as usize);
        elements.filter(move |element| {
            View::of_component(self.components[element % self.components.len()]) == view
        })
    }

    /// Lists the views in which something is wrong.
    fn views(&self) -> impl Iterator<Item = View> {
        let views = [View::Colour, View::Alpha].into_iter();
        views.filter(|&view| self.wrong_elements(view).next().is_some())
    }

    fn columns(&self) -> usize {
        self.width.div_ceil(self.cell_size[0])
    }

    /// Each cell shows the worst of its pixels, so that a single wrong one is never lost.
    fn cells(&self, view: View) -> Vec<Cell> {
        let [cell_width, cell_height] = self.cell_size;
        let mut cells = Vec::new();
        for y in (0..self.height).step_by(cell_height) {
            for x in (0..self.width).step_by(cell_width) {
                cells.push(Cell {
                    pixel: y * self.width + x,
                    error: None,
                });
            }
        }

        let ty = self.mismatch.ty;
        for element in self.wrong_elements(view) {
            let expected = number(ty, &self.pixels.expected, element);
            let error = (number(ty, &self.pixels.actual, element) - expected).abs();
            let error = Some(if error.is_nan() { f64::INFINITY } else { error });
            let pixel = element / self.components.len();
            let (x, y) = (pixel % self.width, pixel / self.width);
            let cell = &mut cells[y / cell_height * self.columns() + x / cell_width];
            if error > cell.error {
                *cell = Cell { pixel, error };
            }
        }
        cells
    }

    /// The stored numbers that are drawn as black and as white.
    fn scale(&self) -> (f64, f64) {
        let ty = self.mismatch.ty;
        if StoredChannel::of(self.image.format).is_normalized {
            let range = ty.range();
            return (*range.start() as f64, *range.end() as f64);
        }
        let (mut black, mut white) = (0.0, 1.0);
        for element in 0..self.mismatch.len {
            let value = number(ty, &self.pixels.expected, element);
            if value.is_finite() {
                black = value.min(black);
                white = value.max(white);
            }
        }
        (black, white)
    }

    fn colour(&self, bytes: &[u8], pixel: usize, view: View, (black, white): (f64, f64)) -> Colour {
        let mut colour = [0; 3];
        for (channel, &component) in self.components.iter().enumerate() {
            if View::of_component(component) != view {
                continue;
            }
            let value = number(
                self.mismatch.ty,
                bytes,
                pixel * self.components.len() + channel,
            );
            if value.is_nan() {
                return NOT_A_NUMBER;
            }
            let level = (255.0 * (value - black) / (white - black)).round() as u8;
            if view == View::Alpha || self.components.len() == 1 {
                return [level; 3];
            }
            colour[component] = level;
        }
        colour
    }

    /// Describes the three panels of a view to the template. `case` says whose image this is.
    fn row(&self, view: View, case: &str) -> Result<Value, png::EncodingError> {
        let cells = self.cells(view);
        let scale = self.scale();
        let errors = cells.iter().filter_map(|cell| cell.error);
        let greatest_error = errors.filter(|error| error.is_finite()).fold(0.0, f64::max);

        let picture_of = |bytes: &[u8]| {
            let colours = cells
                .iter()
                .map(|cell| self.colour(bytes, cell.pixel, view, scale));
            encode_png(colours.collect(), self.columns())
        };
        let difference = cells
            .iter()
            .map(|cell| error_colour(cell.error, greatest_error));
        let panels = [
            picture_of(&self.pixels.expected)?,
            picture_of(&self.pixels.actual)?,
            encode_png(difference.collect(), self.columns())?,
        ];

        let longer_side = self.width.max(self.height);
        let on_screen = |side: usize| (side * PANEL_SIDE / longer_side).max(MIN_PANEL_SIDE);
        Ok(context! {
            panels => panels.to_vec(),
            width => on_screen(self.width),
            height => on_screen(self.height),
            title => self.title(view, case),
            note => self.note(scale),
        })
    }

    fn title(&self, view: View, case: &str) -> String {
        let mut wrong: Vec<usize> = self.wrong_elements(view).collect();
        wrong.dedup_by_key(|element| *element / self.components.len());
        let name = text::printable(&self.mismatch.name);
        let part = if view == View::Alpha { "alpha of " } else { "" };
        let pixels = text::counted(self.width * self.height, "pixel");
        format!("{part}{name}, {case}: {} of {pixels} wrong", wrong.len())
    }

    fn note(&self, (black, white): (f64, f64)) -> String {
        let Image {
            ty, size, format, ..
        } = *self.image;
        let size = text::joined(&size[..ty.kind.axes()], " x ");
        let [black, white] = [black, white].map(|end| end as f32);
        let mut note =
            format!("{size}, {format}, drawn from {black:?} (black) to {white:?} (white).");
        if self.cell_size != [1, 1] {
            let [columns, rows] = self.cell_size;
            note += &format!(" A cell shows the worst of {columns} x {rows} pixels.");
        }
        note
    }
}

fn number(ty: ElementType, bytes: &[u8], element: usize) -> f64 {
    let bits = ty.get(bytes, element);
    if ty.is_float() {
        ty.float(bits)
    } else {
        ty.integer(bits) as f64
    }
}

fn error_colour(error: Option<f64>, greatest: f64) -> Colour {
    let Some(error) = error else {
        return RIGHT;
    };
    let share = if error < greatest {
        error / greatest
    } else {
        1.0
    };
    std::array::from_fn(|component| {
        let [least, most] = [LEAST_WRONG, MOST_WRONG].map(|it| f64::from(it[component]));
        (least + share * (most - least)).round() as u8
    })
}

/// Returns a PNG file, in base 64.
fn encode_png(colours: Vec<Colour>, width: usize) -> Result<String, png::EncodingError> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width as u32, (colours.len() / width) as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(colours.as_flattened())?;
    writer.finish()?;
    Ok(BASE64_STANDARD.encode(file))
}
