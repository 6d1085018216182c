//! The URLs that one message showed. A result can hold thousands, so they share one buffer.

use std::fmt;
use std::ops::Range;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Digest, Keys};
use crate::standing::Source;
use crate::text::Part;

/// What a URL counts against the bounds, besides its length.
const OVERHEAD: usize = 64;

/// A URL's appearance in a message.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sighting<'a> {
    /// Its spelling, or its [`Sighting::stand_in`] if it was hidden.
    pub url: &'a str,
    /// What it is filed under.
    pub keys: Keys,
    /// Who supplied it.
    pub source: Source,
    /// False for a link's other readings, which do not count as more links.
    pub counts: bool,
}

impl Sighting<'_> {
    /// What is kept of a hidden URL: enough to know it again, and nothing that a call could match.
    pub fn stand_in(url: &str) -> String {
        format!("#{:x}", Digest::of(url).0)
    }

    /// What a URL of this length counts against the bounds.
    pub fn weight(url: &str) -> usize {
        url.len() + OVERHEAD
    }
}

/// A list of sightings, and stored as one.
#[derive(Default)]
pub struct Sightings {
    urls: String,
    items: Vec<Item>,
    weight: usize,
}

struct Item {
    url: Range<usize>,
    keys: Keys,
    source: Source,
    counts: bool,
}

impl Item {
    fn in_buffer<'a>(&self, urls: &'a str) -> Sighting<'a> {
        Sighting { url: urls.part(self.url.clone()), keys: self.keys, source: self.source, counts: self.counts }
    }
}

impl Sightings {
    /// Adds one at the end.
    pub fn push(&mut self, Sighting { url, keys, source, counts }: Sighting<'_>) {
        let start = self.urls.len();
        self.urls.push_str(url);
        self.weight += Sighting::weight(url);
        self.items.push(Item { url: start..self.urls.len(), keys, source, counts });
    }

    /// What they count against the bounds.
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Each in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Sighting<'_>> {
        self.items.iter().map(|item| item.in_buffer(&self.urls))
    }

    /// Keeps those for which `keeps` is true.
    pub fn retain(&mut self, mut keeps: impl FnMut(Sighting<'_>) -> bool) {
        self.items.retain(|item| keeps(item.in_buffer(&self.urls)));
        self.weight = self.iter().map(|sighting| Sighting::weight(sighting.url)).sum();
        if self.is_empty() {
            *self = Self::default();
        }
    }

    /// Lets `revise` change the sources of each link's readings, which it gets together.
    pub fn revise_links(&mut self, mut revise: impl FnMut(&mut [Sighting<'_>])) {
        let mut readings = Vec::new();
        for link in self.items.chunk_by_mut(|_, next| !next.counts) {
            readings.extend(link.iter().map(|item| item.in_buffer(&self.urls)));
            revise(&mut readings);
            link.iter_mut().zip(readings.drain(..)).for_each(|(item, revised)| item.source = revised.source);
        }
    }
}

impl<'a> Extend<Sighting<'a>> for Sightings {
    fn extend<T: IntoIterator<Item = Sighting<'a>>>(&mut self, sightings: T) {
        sightings.into_iter().for_each(|sighting| self.push(sighting));
    }
}

impl<'a> FromIterator<Sighting<'a>> for Sightings {
    fn from_iter<T: IntoIterator<Item = Sighting<'a>>>(sightings: T) -> Self {
        let mut all = Self::default();
        all.extend(sightings);
        all
    }
}

impl Serialize for Sightings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for Sightings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Sightings {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of sightings")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        self.items.reserve(list.size_hint().unwrap_or(0));
        while let Some(sighting) = list.next_element()? {
            self.push(sighting);
        }
        Ok(self)
    }
}
