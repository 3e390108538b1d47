//! Numbers as people read them.

/// `1,234,567`.
pub fn number(value: f64) -> String {
    if value >= 1e15 {
        return format!("{value:.2e}");
    }
    let digits = format!("{:.0}", value.max(0.0));
    digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>().join(",")
}

/// In powers of 1024, as Spark's settings are.
pub fn bytes(value: f64) -> String {
    let power = (value.max(1.0).log2() / 10.0).min(5.0) as usize;
    let scaled = value / 1024_f64.powi(power as i32);
    format!("{scaled:.*} {}", usize::from(power > 0 && scaled < 9.95), ["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power])
}

/// A share that is never rounded to all or nothing unless it is so.
pub fn percent(share: f64) -> String {
    match 100.0 * share {
        part if part <= 0.0 || part.is_nan() => "0%".into(),
        part if part < 0.01 => "<0.01%".into(),
        part if part < 1.0 => format!("{part:.2}%"),
        part if part < 9.95 => format!("{part:.1}%"),
        part if (99.5..100.0 - 1e-9).contains(&part) => ">99%".into(),
        part => format!("{part:.0}%"),
    }
}

/// A ratio, with a decimal only while that matters.
pub fn times(ratio: f64) -> String {
    if ratio < 9.95 { format!("{ratio:.1}") } else { number(ratio) }
}

pub fn plural(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(count as f64), if count == 1 { "" } else { "s" })
}
