//! What user, system and model messages add to the record.

use super::Policy;
use super::written::Written;
use crate::credentials;
use crate::ledger::{Conversation, Digest, Fact, Keyer, MOST_PER_MESSAGE, Sighting, Sightings};
use crate::standing::Source;
use crate::text::{Part, bare_links, links};

impl Policy {
    /// A user's message starts a turn, and every way to read its links is open.
    pub fn user_facts(&self, text: &str, conversation: &Conversation) -> Vec<Fact> {
        std::iter::once(Fact::Turn).chain(self.trusted_facts(text, Source::User, conversation)).collect()
    }

    /// What a host reports as a prompt is the user's, unless the model gave it to a tool to be said later.
    pub fn prompt_facts(&self, text: &str, conversation: &Conversation) -> Vec<Fact> {
        let is_models = conversation.written(prompt_key(text)).is_some();
        if is_models { self.model_facts(text, conversation) } else { self.user_facts(text, conversation) }
    }

    /// The system prompt's links have a source of their own, and its credentials may be used.
    pub fn system_facts(&self, text: &str, conversation: &Conversation) -> Vec<Fact> {
        self.trusted_facts(text, Source::System, conversation).collect()
    }

    /// URLs in the model's text that it had not seen stay composed.
    pub fn model_facts(&self, text: &str, conversation: &Conversation) -> Vec<Fact> {
        let mut written = Written::default();
        written.read(text, self);
        Vec::from_iter(written.guessed(conversation, self))
    }

    fn trusted_facts(&self, text: &str, source: Source, conversation: &Conversation) -> impl Iterator<Item = Fact> {
        let (mut keyer, mut sightings, mut room) = (Keyer::default(), Sightings::default(), MOST_PER_MESSAGE);
        let mut record = |url: &str, counts: bool| {
            let Some((keys, _)) = keyer.keys(url) else { return };
            room = room.saturating_sub(Sighting::weight(url));
            let is_echo = source != Source::User && conversation.written(keys.url).is_some();
            if room > 0 && !is_echo && !conversation.holds_sighting(keys.url, url, source) {
                sightings.push(Sighting { url, keys, source, counts });
            }
        };
        let mut taken = Vec::new();
        for link in links(text, &self.detector()) {
            record(link.url(), true);
            let others = link.other_readings().into_iter().chain(link.typed_readings());
            others.chain(link.spaced_reading().map(|(url, _)| url)).for_each(|url| record(url, false));
            // However odd a pasted link is, the model can copy it whole.
            if taken.last().is_none_or(|last: &std::ops::Range<usize>| last.end <= link.range.start) {
                let word = text.part(link.range.start..).split(char::is_whitespace).next().unwrap_or_default();
                taken.push(link.range.start..link.range.start + word.len());
                if word.len() > link.range.len() + 2 && !word.contains(['<', '>', '\\']) {
                    record(word.trim_end_matches(['.', ',', '!', '?']), false);
                }
            }
        }
        let is_outside =
            |at: usize| taken.get(taken.partition_point(|range| range.end <= at)).is_none_or(|range| range.start > at);
        for bare in bare_links(text).filter(|bare| bare.is_link() && is_outside(bare.range.start)) {
            bare.readings().iter().enumerate().for_each(|(index, url)| record(url, index == 0));
        }
        let mut held = credentials::held_in(text, &self.detector());
        held.retain(|&credential| !conversation.holds_credential(credential));
        let seen = (!sightings.is_empty()).then(|| Fact::Seen { tool: String::new(), sightings });
        seen.into_iter().chain((!held.is_empty()).then_some(Fact::Held(held)))
    }
}

/// Marks a prompt among what the model wrote.
pub(super) fn prompt_key(text: &str) -> Digest {
    Digest::of_all(&["prompt", text.trim()])
}
