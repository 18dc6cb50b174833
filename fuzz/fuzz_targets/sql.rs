//! Any text as SQL, in every dialect.

#![no_main]

use datagate::bind::{self, Argument};
use datagate_fuzz::{WORLD, check_binding};

libfuzzer_sys::fuzz_target!(|sql: &str| {
    let arguments = Vec::from_iter(sql.contains("$1").then(|| Argument::Text("2".into())));
    WORLD.schemas.iter().for_each(|schema| check_binding(bind::query(sql, &arguments, schema), schema));
});
