//! ISO 8601 text from the parts that engines send. They can be out of any calendar's range, as in `0000-00-00`.

fn push_padded(out: &mut String, number: u64, width: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    (digits.len()..width).for_each(|_| out.push('0'));
    out.push_str(digits);
}

pub fn write_date(out: &mut String, year: i64, month: u8, day: u8) {
    if year < 0 {
        out.push('-');
    }
    push_padded(out, year.unsigned_abs(), 4);
    for part in [month, day] {
        out.push('-');
        push_padded(out, part.into(), 2);
    }
}

pub fn write_time(out: &mut String, seconds: u64, microseconds: u32) {
    push_padded(out, seconds / 3600, 2);
    for part in [seconds / 60 % 60, seconds % 60] {
        out.push(':');
        push_padded(out, part, 2);
    }
    if microseconds > 0 {
        out.push('.');
        push_padded(out, microseconds.into(), 6);
        out.truncate(out.trim_end_matches('0').len());
    }
}
