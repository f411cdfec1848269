//! A folder of immutable files numbered from 1, of which the highest is current.

use bytes::Bytes;
use object_store::{ObjectStoreExt, PutMode};

use crate::{Location, StorageError};

const DIGITS: usize = 20;
const WRITE_ATTEMPTS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Appended {
    Won,
    /// Another writer took this number or a higher one.
    Lost,
}

#[derive(Clone)]
pub struct Chain {
    folder: Location,
    suffix: &'static str,
}

impl Chain {
    pub fn new(folder: Location, suffix: &'static str) -> Self {
        Self { folder, suffix }
    }

    pub fn location(&self, number: u64) -> Location {
        self.folder.child(&format!("{number:0DIGITS$}{}", self.suffix))
    }

    /// The numbers that exist, ascending. Other names in the folder are ignored.
    pub fn numbers(&self) -> Result<Vec<u64>, StorageError> {
        let listing = self.folder.call(self.folder.store.list_with_delimiter(Some(&self.folder.path)))?;
        let mut numbers: Vec<u64> = listing
            .iter()
            .flat_map(|listing| &listing.objects)
            .filter_map(|object| object.location.filename()?.strip_suffix(self.suffix))
            .filter(|digits| digits.len() == DIGITS && digits.bytes().all(|b| b.is_ascii_digit()))
            .filter_map(|digits| digits.parse().ok())
            .collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub fn read(&self, number: u64) -> Result<Option<Bytes>, StorageError> {
        let file = self.location(number);
        file.call(async { file.store.get(&file.path).await?.bytes().await })
    }

    /// Creates the file whole or not at all, and only if it is absent.
    pub fn append(&self, number: u64, content: Vec<u8>) -> Result<Appended, StorageError> {
        // The number may be free only because it was pruned, so look for a higher one.
        let won = self.create(number, &Bytes::from(content))? && self.numbers()?.last() <= Some(&number);
        Ok(if won { Appended::Won } else { Appended::Lost })
    }

    /// Deletes all but the `keep` highest files, and never the current one.
    pub fn prune(&self, keep: usize) -> Result<(), StorageError> {
        for &number in self.numbers()?.iter().rev().skip(keep.max(1)) {
            let file = self.location(number);
            file.call(file.store.delete(&file.path))?;
        }
        Ok(())
    }

    fn create(&self, number: u64, content: &Bytes) -> Result<bool, StorageError> {
        let file = self.location(number);
        let mut failure = StorageError::Missing(self.folder.to_string());
        for _ in 0..WRITE_ATTEMPTS {
            let put = async {
                match file.store.put_opts(&file.path, content.clone().into(), PutMode::Create.into()).await {
                    Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
                    result => result.map(|_| true),
                }
            };
            match file.call(put) {
                Ok(Some(created)) => return Ok(created),
                Ok(None) => {}
                Err(error) => failure = error,
            }
            // The write may have happened and only its reply been lost.
            match self.read(number) {
                Ok(Some(stored)) => return Ok(stored == content),
                Ok(None) => {}
                Err(_) => break,
            }
        }
        Err(failure)
    }
}
