//! Stands in for the regex crate, which only mysql_common needs: to read a server's version and its RSA key.
//!
//! For those ASCII patterns the real crate costs a megabyte of binary, and a millisecond at every start.

pub mod bytes {
    pub struct Regex(regex_lite::Regex);

    pub struct Captures<'h>(regex_lite::Captures<'h>);

    pub struct Match<'h>(&'h str);

    impl Regex {
        pub fn new(pattern: &str) -> Result<Self, regex_lite::Error> {
            regex_lite::Regex::new(pattern).map(Self)
        }

        pub fn is_match(&self, haystack: &[u8]) -> bool {
            std::str::from_utf8(haystack).is_ok_and(|text| self.0.is_match(text))
        }

        /// Looks no further than the first byte that is not UTF-8.
        pub fn captures<'h>(&self, haystack: &'h [u8]) -> Option<Captures<'h>> {
            self.0.captures(haystack.utf8_chunks().next()?.valid()).map(Captures)
        }
    }

    impl<'h> Captures<'h> {
        pub fn get(&self, group: usize) -> Option<Match<'h>> {
            self.0.get(group).map(|found| Match(found.as_str()))
        }
    }

    impl<'h> Match<'h> {
        pub fn as_bytes(&self) -> &'h [u8] {
            self.0.as_bytes()
        }
    }
}
