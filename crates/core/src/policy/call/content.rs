//! Plain content: noted as the model's own, and free of references unless it goes back where it came from.

use super::*;

impl Check<'_, '_> {
    pub(super) fn content(&mut self, slot: &Slot<'_, '_>, value: &str, depth: usize) -> Option<String> {
        if self.places.is_some() && self.policy.settings.results.changes_content() && value.contains(crate::trim::MARK)
        {
            self.rulings.push(Ruling::stopped(Rule::MarkerInContent));
        }
        let can_restore = |_: &_| self.call.door.rewrites() && Reference::all_in(value).next().is_some();
        let place = self
            .places
            .as_ref()
            .filter(can_restore)
            .filter(|places| depth == 0 && places.is_content(&slot.keys(&[])))
            .and_then(|places| places.around(&containers(slot)));
        let read = place.map_or(&[][..], |place| self.known.conversation.read_from(place));
        if read.is_empty() || value.contains(PLACEHOLDER) {
            self.plain_content(value);
            return None;
        }
        self.content.read(value, self.policy);
        match restore(slot.value, read) {
            Ok((restored, used)) => {
                for spelling in used {
                    self.content.key(spelling.key);
                }
                self.rulings.push(Ruling { passed_as: "write_back", ..Ruling::default() });
                Some(restored)
            }
            Err(rule) => {
                self.rulings.push(Ruling::stopped(rule));
                None
            }
        }
    }

    pub(super) fn plain_content(&mut self, text: &str) {
        if text.len() < 4 {
            return;
        }
        self.content.read(text, self.policy);
        if has_stand_in(text) && !self.profile.passes_references() && self.rulings.len() < MOST_URLS {
            self.rulings.push(Ruling::stopped(stand_in_rule(text)));
        }
    }
}
