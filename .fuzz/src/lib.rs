//! What both fuzz targets do with a module that was read.

use zediff_reference::Module;

pub fn exercise(module: &Module) {
    module.spec_constants();
    for entry in module.entry_points().into_iter().take(2) {
        drop(module.kernel(entry, &[]));
    }
    module.to_assembly();
}
