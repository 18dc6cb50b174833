//! Counts and latencies for each tool, in memory that does not grow with the number of calls.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Mutex;
use std::time::Duration;

use hdrhistogram::Histogram;
use serde_json::{Value, json};

use super::{Caller, UNKNOWN_TOOL};
use crate::reply::Code;
use crate::{lock, tools};

const QUANTILES: [(&str, f64); 3] = [("p50", 0.5), ("p95", 0.95), ("p99", 0.99)];
const OUTCOMES: [&str; 3] = ["accepted", "refused", "backend_errors"];
const LONGEST_MICROSECONDS: u64 = 100_000_000_000;

struct ToolFigures {
    /// In the order of `OUTCOMES`.
    counts: [u64; 3],
    total: Duration,
    microseconds: Histogram<u64>,
}

/// Keyed by the tools that the configuration names, never by a caller's text.
#[derive(Default)]
pub struct Metrics(Mutex<BTreeMap<String, ToolFigures>>);

impl Metrics {
    pub(super) fn count(&self, tool: &str, refusal: Option<Code>, took: Duration) {
        let mut tools = lock(&self.0);
        if !tools.contains_key(tool) {
            let fresh = Histogram::new_with_max(LONGEST_MICROSECONDS, 2).map(|microseconds| ToolFigures {
                counts: [0; 3],
                total: Duration::ZERO,
                microseconds,
            });
            tools.extend(fresh.map(|figures| (tool.to_owned(), figures)));
        }
        let Some(figures) = tools.get_mut(tool) else { return };
        let [accepted, refused, backend_errors] = &mut figures.counts;
        *match refusal {
            None => accepted,
            Some(code) if code.is_server_fault() => backend_errors,
            Some(_) => refused,
        } += 1;
        figures.total += took;
        figures.microseconds.saturating_record(u64::try_from(took.as_micros()).unwrap_or(u64::MAX));
    }

    /// Other callers' saved queries are left out.
    fn each(&self, caller: &Caller, mut read: impl FnMut(&str, &ToolFigures)) {
        lock(&self.0)
            .iter()
            .filter(|(tool, _)| *tool == UNKNOWN_TOOL || tools::find(caller, tool).is_some())
            .for_each(|(tool, figures)| read(tool, figures));
    }

    pub fn to_json(&self, caller: &Caller) -> Value {
        let counts = |counts: [u64; 3]| -> Value {
            OUTCOMES.into_iter().zip(counts).chain([("total", counts.iter().sum())]).collect()
        };
        let (mut by_tool, mut totals) = (serde_json::Map::new(), [0; 3]);
        self.each(caller, |tool, figures| {
            let times = &figures.microseconds;
            let mean = u64::try_from(figures.total.as_micros()).unwrap_or(u64::MAX) / times.len().max(1);
            let quantiles = QUANTILES.map(|(name, quantile)| (name, times.value_at_quantile(quantile)));
            let latency = [("min", times.min()), ("mean", mean), ("max", times.max())].into_iter().chain(quantiles);
            let latency: Value = latency.map(|(name, microseconds)| (name, microseconds as f64 / 1000.0)).collect();
            by_tool.insert(tool.to_owned(), json!({ "calls": counts(figures.counts), "latency_ms": latency }));
            totals.iter_mut().zip(figures.counts).for_each(|(total, count)| *total += count);
        });
        let pools = caller.datasources().map(|access| (access.name(), access.upstream.backend.pool_status()));
        let pools: Value = pools
            .map(|(name, pool)| (name, json!({ "size": pool.size, "idle": pool.idle, "max": pool.max })))
            .collect();
        json!({ "calls": counts(totals), "tools": by_tool, "pools": pools })
    }

    /// Writing to a string cannot fail.
    pub fn to_prometheus(&self, caller: &Caller) -> String {
        let mut calls =
            "# HELP datagate_calls_total Tool calls by outcome.\n# TYPE datagate_calls_total counter\n".to_owned();
        let mut times =
            "# HELP datagate_call_seconds Time to answer a call.\n# TYPE datagate_call_seconds summary\n".to_owned();
        let mut pools =
            "# HELP datagate_pool_connections Connections to a datasource.\n# TYPE datagate_pool_connections gauge\n"
                .to_owned();
        self.each(caller, |tool, figures| {
            for (outcome, count) in OUTCOMES.into_iter().zip(figures.counts) {
                _ = writeln!(calls, r#"datagate_calls_total{{tool="{tool}",outcome="{outcome}"}} {count}"#);
            }
            for (_, quantile) in QUANTILES {
                let seconds = figures.microseconds.value_at_quantile(quantile) as f64 / 1e6;
                _ = writeln!(times, r#"datagate_call_seconds{{tool="{tool}",quantile="{quantile}"}} {seconds}"#);
            }
            _ = writeln!(times, r#"datagate_call_seconds_sum{{tool="{tool}"}} {}"#, figures.total.as_secs_f64());
            _ = writeln!(times, r#"datagate_call_seconds_count{{tool="{tool}"}} {}"#, figures.microseconds.len());
        });
        for access in caller.datasources() {
            let pool = access.upstream.backend.pool_status();
            for (state, count) in [("open", pool.size), ("idle", pool.idle), ("max", pool.max)] {
                _ = writeln!(
                    pools,
                    r#"datagate_pool_connections{{datasource="{}",state="{state}"}} {count}"#,
                    access.name()
                );
            }
        }
        [calls, times, pools].concat()
    }
}
