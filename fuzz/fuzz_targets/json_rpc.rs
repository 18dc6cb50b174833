//! Any bytes as a message: the response is one line of JSON-RPC, and is given exactly when one is owed.

#![no_main]

use datagate::mcp::dispatch;
use datagate::mcp::message::Incoming;
use datagate_fuzz::{WORLD, check_reply};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for incoming in [Incoming::parse(bytes), Incoming::oversized(bytes)] {
        let is_owed = incoming.answers_needed() > 0;
        let body = WORLD
            .runtime
            .block_on(dispatch::answer(&WORLD.gateway, &WORLD.gateway.local_caller(), incoming, None))
            .body;
        assert_eq!(is_owed, !body.is_empty());
        if is_owed {
            let response: Value = serde_json::from_slice(&body).unwrap();
            for one in response.as_array().map_or(std::slice::from_ref(&response), Vec::as_slice) {
                assert_eq!(
                    ["result", "error", "method"].iter().filter(|key| one.get(key).is_some()).count(),
                    1,
                    "{one}"
                );
                assert!(
                    one["jsonrpc"] == "2.0" && one.get("id").is_none_or(|id| id.is_string() || id.is_number()),
                    "{one}"
                );
            }
            assert!(!body.contains(&b'\n') && !response.to_string().contains("failed on this call"));
            check_reply(bytes, &body);
        }
    }
});
