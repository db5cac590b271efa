//! Folders that hold nobody's own work, and that a search of a workspace can pass over.

use std::path::Path;

pub fn holds_packages(folder: &Path) -> bool {
    ["node_modules", "site-packages", "__pycache__"].iter().any(|name| folder.ends_with(name))
}

/// Such as the products of a build. Blocks.
pub fn is_a_cache(folder: &Path) -> bool {
    let has = |name| folder.join(name).exists();
    // uv tags its environments, and an environment's own folder may hold a project too.
    has("CACHEDIR.TAG") && !has("pyvenv.cfg")
}
