//! Rows written straight into the reply as they arrive, up to a number of rows and bytes.

use datagate_core::cell::{Cell, write_json_string};
use datagate_core::driver::{Bounds, RowSink};
use datagate_core::error::{self, Fault};

use super::{Answer, Format, Refusal, Result, markdown};
use crate::policy::{Limits, Overflow};

#[derive(Clone, Debug)]
pub struct Heading {
    pub name: String,
    /// Text in this column is JSON, though the engine does not say so.
    pub is_json: bool,
}

impl Heading {
    pub fn all(names: &[&str]) -> Vec<Self> {
        names.iter().map(|name| Self { name: (*name).to_owned(), is_json: false }).collect()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Page {
    pub limit: usize,
    /// Absent for SQL, which pages with its own OFFSET.
    pub offset: Option<usize>,
}

pub struct TableWriter<'a> {
    format: Format,
    headings: &'a [Heading],
    page: Page,
    limits: &'a Limits,
    request_id: Option<&'a str>,
    /// Advice written after the rows.
    pub hint: Option<&'a str>,
    text: Vec<u8>,
    /// Where the header ends, and then where each whole row does.
    ends: Vec<usize>,
    column: usize,
    stop: Option<Stop>,
    /// A driver restarts the sink once it has a connection.
    has_started: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Stop {
    Rows,
    Bytes,
}

impl<'a> TableWriter<'a> {
    pub fn new(
        format: Format,
        headings: &'a [Heading],
        page: Page,
        limits: &'a Limits,
        request_id: Option<&'a str>,
    ) -> Self {
        let mut text = Vec::with_capacity(1000);
        match format {
            Format::Markdown => markdown::write_header(&mut text, headings.iter().map(|heading| heading.name.as_str())),
            Format::Json => {
                text.extend_from_slice(br#"{"columns":["#);
                for (at, heading) in headings.iter().enumerate() {
                    text.extend((at > 0).then_some(b','));
                    write_json_string(&mut text, &heading.name);
                }
                text.extend_from_slice(br#"],"rows":["#);
            }
        }
        Self {
            format,
            headings,
            page,
            limits,
            request_id,
            hint: None,
            ends: vec![text.len()],
            text,
            column: 0,
            stop: None,
            has_started: false,
        }
    }

    /// One row more than the page, to learn whether it is the last.
    pub fn bounds(&self) -> Bounds {
        self.limits.bounds(self.page.limit.saturating_add(1))
    }

    fn rows(&self) -> usize {
        self.ends.len() - 1
    }

    fn end(&self) -> usize {
        self.ends[self.rows()]
    }

    fn footer(&self) -> String {
        let next = self.stop.and(self.page.offset).map(|offset| offset + self.rows());
        let mut footer = String::with_capacity(48);
        if self.format == Format::Json {
            footer += if self.stop.is_some() { r#"],"truncated":true"# } else { r#"],"truncated":false"# };
            footer.extend(next.map(|next| format!(r#","next_offset":{next}"#)));
            footer.extend(self.hint.map(|hint| format!(r#","hint":{}"#, serde_json::Value::from(hint))));
            footer.extend(self.request_id.map(|id| format!(r#","request_id":"{id}""#)));
            return footer + "}";
        }
        footer
            .extend(self.stop.map(|_| format!("\nThe result is truncated: more rows follow these {}.\n", self.rows())));
        footer.extend(next.map(|next| format!("next_offset: {next}\n")));
        footer.extend(self.hint.map(|hint| format!("\n{hint}\n")));
        footer.extend(self.request_id.map(|id| format!("\nrequest_id: `{id}`\n")));
        footer
    }

    /// Takes the driver's verdict on the rows that it sent.
    pub fn finish(mut self, outcome: error::Result<()>) -> Result<Answer> {
        match outcome {
            Err(error) if error.fault == Fault::TooLarge && self.rows() == self.page.limit => {
                self.stop = Some(Stop::Rows)
            }
            Err(error) if error.fault == Fault::TooLarge && self.rows() > 0 => self.stop = Some(Stop::Bytes),
            Err(error) if error.fault == Fault::Timeout && !self.has_started => {
                return Err(error::Error::new(Fault::Busy, "no connection came free within timeout_secs").into());
            }
            outcome => outcome?,
        }
        let mut footer = self.footer();
        while self.end() + footer.len() > self.limits.max_output_bytes {
            self.stop = Some(Stop::Bytes);
            if self.rows() == 0 {
                break;
            }
            self.ends.pop();
            footer = self.footer();
        }
        if self.stop == Some(Stop::Bytes) && (self.limits.on_overflow == Overflow::Refuse || self.rows() == 0) {
            let hint = match self.rows() {
                0 => "0 rows would fit. Ask for fewer or shorter columns.".to_owned(),
                rows => format!("{rows} rows would fit. Lower the limit, or ask for fewer columns."),
            };
            return Err(Refusal::denied("The reply would be larger than the policy allows.").hint(hint));
        }
        self.text.truncate(self.end());
        self.text.extend_from_slice(footer.as_bytes());
        Ok(Answer { rows: self.rows(), text: self.text })
    }
}

impl RowSink for TableWriter<'_> {
    fn cell(&mut self, cell: Cell<'_>) {
        if self.stop.is_some() || self.rows() == self.page.limit {
            return;
        }
        let cell = match cell {
            Cell::Text(text) if self.headings.get(self.column).is_some_and(|heading| heading.is_json) => {
                Cell::Json(text)
            }
            cell => cell,
        };
        if self.text.len() + cell.least_size() > self.limits.max_output_bytes {
            self.stop = Some(Stop::Bytes);
        } else if self.format == Format::Markdown {
            markdown::write_cell(&mut self.text, cell);
        } else {
            match (self.column, self.rows()) {
                (0, 0) => self.text.push(b'['),
                (0, _) => self.text.extend_from_slice(b",["),
                _ => self.text.push(b','),
            }
            cell.write_json(&mut self.text);
        }
        self.column += 1;
    }

    fn end_row(&mut self) -> bool {
        if self.stop.is_none() && self.rows() == self.page.limit {
            self.stop = Some(Stop::Rows);
        }
        if self.stop.is_none() {
            self.text.extend_from_slice(if self.format == Format::Json { b"]" } else { b"|\n" });
            self.ends.push(self.text.len());
        }
        self.column = 0;
        self.stop.is_none()
    }

    fn restart(&mut self) {
        self.ends.truncate(1);
        self.text.truncate(self.end());
        (self.column, self.stop, self.has_started) = (0, None, true);
    }
}
