//! Folders that hold nobody's own work, and that a search of a workspace can pass over.

use std::path::Path;

const NAMES: [&str; 3] = ["node_modules", "site-packages", "__pycache__"];

/// Whether a folder holds installed packages or the products of a build. Blocks.
pub fn is_generated(folder: &Path) -> bool {
    let has = |name| folder.join(name).exists();
    // uv tags its environments, and an environment's own folder may hold a project too.
    NAMES.iter().any(|name| folder.ends_with(name)) || (has("CACHEDIR.TAG") && !has("pyvenv.cfg"))
}
