//! The commands that a caller may name, parsed into types.

type Bytes = Vec<u8>;

pub const NAMES: [&str; 24] = [
    "GET",
    "MGET",
    "STRLEN",
    "EXISTS",
    "TYPE",
    "TTL",
    "SCAN",
    "HGET",
    "HMGET",
    "HGETALL",
    "HKEYS",
    "HLEN",
    "HEXISTS",
    "LRANGE",
    "LLEN",
    "SMEMBERS",
    "SISMEMBER",
    "SRANDMEMBER",
    "SCARD",
    "ZRANGE",
    "ZSCORE",
    "ZCARD",
    "XRANGE",
    "XLEN",
];

#[derive(Debug)]
pub enum Command {
    Get(Bytes),
    GetMany(Vec<Bytes>),
    Exists(Vec<Bytes>),
    Fact(Fact, Bytes),
    /// Key and field or member.
    Lookup(Lookup, Bytes, Bytes),
    Fields {
        key: Bytes,
        fields: Vec<Bytes>,
        many: bool,
    },
    Hash {
        key: Bytes,
        values: bool,
    },
    Members(Bytes),
    RandomMembers {
        key: Bytes,
        count: Option<i64>,
    },
    List {
        key: Bytes,
        start: i64,
        stop: i64,
    },
    Ranked {
        key: Bytes,
        range: Range,
        reversed: bool,
        scores: bool,
    },
    Stream {
        key: Bytes,
        start: Bytes,
        end: Bytes,
        count: Option<usize>,
    },
    /// The cursor counts visible keys.
    Scan {
        cursor: usize,
        pattern: Option<Bytes>,
        count: Option<usize>,
        kind: Option<Bytes>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fact {
    Type,
    Ttl,
    StringLength,
    HashLength,
    ListLength,
    SetLength,
    SortedSetLength,
    StreamLength,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lookup {
    HasField,
    IsMember,
    Score,
}

#[derive(Debug)]
pub enum Range {
    Ranks(i64, i64),
    Between { by_score: bool, from: Bytes, to: Bytes, skip: usize, count: Option<usize> },
}

#[derive(Debug, PartialEq)]
pub enum Unparsed {
    UnknownCommand,
    /// Holds the arguments that the command takes.
    Usage(&'static str),
}

fn number<T: std::str::FromStr>(bytes: &[u8]) -> Option<T> {
    std::str::from_utf8(bytes).ok()?.parse().ok()
}

impl Command {
    pub fn parse(name: &str, arguments: &[Bytes]) -> Result<Self, Unparsed> {
        let only =
            |make: &dyn Fn(Bytes) -> Self| ("key", <&[_; 1]>::try_from(arguments).ok().map(|[key]| make(key.clone())));
        let pair = |usage, make: &dyn Fn(Bytes, Bytes) -> Self| {
            (usage, <&[_; 2]>::try_from(arguments).ok().map(|[key, other]| make(key.clone(), other.clone())))
        };
        let fact = |fact| only(&|key| Self::Fact(fact, key));
        let several =
            |make: fn(Vec<Bytes>) -> Self| ("key [key ...]", (!arguments.is_empty()).then(|| make(arguments.to_vec())));
        let (usage, command) = match name.trim().to_ascii_uppercase().as_str() {
            "GET" => only(&Self::Get),
            "MGET" => several(Self::GetMany),
            "EXISTS" => several(Self::Exists),
            "TYPE" => fact(Fact::Type),
            "TTL" => fact(Fact::Ttl),
            "STRLEN" => fact(Fact::StringLength),
            "HLEN" => fact(Fact::HashLength),
            "LLEN" => fact(Fact::ListLength),
            "SCARD" => fact(Fact::SetLength),
            "ZCARD" => fact(Fact::SortedSetLength),
            "XLEN" => fact(Fact::StreamLength),
            "HEXISTS" => pair("key field", &|key, field| Self::Lookup(Lookup::HasField, key, field)),
            "SISMEMBER" => pair("key member", &|key, member| Self::Lookup(Lookup::IsMember, key, member)),
            "ZSCORE" => pair("key member", &|key, member| Self::Lookup(Lookup::Score, key, member)),
            "HGET" => pair("key field", &|key, field| Self::Fields { key, fields: vec![field], many: false }),
            "HMGET" => ("key field [field ...]", Self::fields(arguments)),
            "HGETALL" => only(&|key| Self::Hash { key, values: true }),
            "HKEYS" => only(&|key| Self::Hash { key, values: false }),
            "SMEMBERS" => only(&Self::Members),
            "SRANDMEMBER" => ("key [count]", Self::random_members(arguments)),
            "LRANGE" => ("key start stop", Self::list(arguments)),
            "ZRANGE" => {
                ("key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count] [WITHSCORES]", Self::ranked(arguments))
            }
            "XRANGE" => ("key start end [COUNT count]", Self::stream(arguments)),
            "SCAN" => ("cursor [MATCH pattern] [COUNT count] [TYPE type]", Self::scan(arguments)),
            _ => return Err(Unparsed::UnknownCommand),
        };
        command.ok_or(Unparsed::Usage(usage))
    }

    fn fields(arguments: &[Bytes]) -> Option<Self> {
        let (key, fields) = arguments.split_first().filter(|(_, fields)| !fields.is_empty())?;
        Some(Self::Fields { key: key.clone(), fields: fields.to_vec(), many: true })
    }

    fn random_members(arguments: &[Bytes]) -> Option<Self> {
        match arguments {
            [key] => Some(Self::RandomMembers { key: key.clone(), count: None }),
            [key, count] => Some(Self::RandomMembers { key: key.clone(), count: Some(number(count)?) }),
            _ => None,
        }
    }

    fn list(arguments: &[Bytes]) -> Option<Self> {
        let [key, start, stop] = arguments else { return None };
        Some(Self::List { key: key.clone(), start: number(start)?, stop: number(stop)? })
    }

    fn ranked(arguments: &[Bytes]) -> Option<Self> {
        let [key, from, to, options @ ..] = arguments else { return None };
        let (mut by_score, mut reversed, mut scores, mut limit) = (None, false, false, None);
        let mut options = options.iter();
        while let Some(option) = options.next() {
            match option.to_ascii_uppercase().as_slice() {
                b"BYSCORE" => by_score = Some(true),
                b"BYLEX" => by_score = Some(false),
                b"REV" => reversed = true,
                b"WITHSCORES" => scores = true,
                b"LIMIT" => {
                    limit = Some((number(options.next()?)?, usize::try_from(number::<i64>(options.next()?)?).ok()))
                }
                _ => return None,
            }
        }
        let range = match (by_score, limit.unwrap_or_default()) {
            (Some(by_score), (skip, count)) => {
                Range::Between { by_score, from: from.clone(), to: to.clone(), skip, count }
            }
            (None, _) if limit.is_none() => Range::Ranks(number(from)?, number(to)?),
            (None, _) => return None,
        };
        Some(Self::Ranked { key: key.clone(), range, reversed, scores })
    }

    fn stream(arguments: &[Bytes]) -> Option<Self> {
        let [key, start, end, options @ ..] = arguments else { return None };
        let count = match options {
            [] => None,
            [word, count] if word.eq_ignore_ascii_case(b"COUNT") => Some(number(count)?),
            _ => return None,
        };
        Some(Self::Stream { key: key.clone(), start: start.clone(), end: end.clone(), count })
    }

    fn scan(arguments: &[Bytes]) -> Option<Self> {
        let (cursor, options) = arguments
            .split_first()
            .map_or(Some((0, arguments)), |(cursor, options)| Some((number(cursor)?, options)))?;
        let (mut pattern, mut count, mut kind) = (None, None, None);
        for option in options.chunks(2) {
            let [word, value] = option else { return None };
            match word.to_ascii_uppercase().as_slice() {
                b"MATCH" => pattern = Some(value.clone()),
                b"COUNT" => count = Some(number(value).filter(|count| *count > 0)?),
                b"TYPE" => kind = Some(value.clone()),
                _ => return None,
            }
        }
        Some(Self::Scan { cursor, pattern, count, kind })
    }

    /// Every key that the command names.
    pub fn keys(&self) -> &[Bytes] {
        match self {
            Self::GetMany(keys) | Self::Exists(keys) => keys,
            Self::Scan { .. } => &[],
            Self::Get(key)
            | Self::Fact(_, key)
            | Self::Lookup(_, key, _)
            | Self::Fields { key, .. }
            | Self::Hash { key, .. }
            | Self::Members(key)
            | Self::RandomMembers { key, .. }
            | Self::List { key, .. }
            | Self::Ranked { key, .. }
            | Self::Stream { key, .. } => std::slice::from_ref(key),
        }
    }

    pub fn columns(&self) -> &'static [&'static str] {
        match self {
            Self::GetMany(_) => &["key", "value"],
            Self::Fields { many: true, .. } | Self::Hash { values: true, .. } => &["field", "value"],
            Self::Hash { .. } => &["field"],
            Self::Ranked { scores: true, .. } => &["member", "score"],
            Self::Ranked { .. } | Self::Members(_) | Self::RandomMembers { .. } => &["member"],
            Self::Stream { .. } => &["id", "fields"],
            Self::Scan { .. } => &["key"],
            Self::Get(_)
            | Self::Exists(_)
            | Self::Fact(..)
            | Self::Lookup(..)
            | Self::Fields { .. }
            | Self::List { .. } => &["value"],
        }
    }
}
