//! Seeded random tests of the two promises that matter most: counts are exact, and rewrites change no result.

mod counting;
mod rewrites;
mod tables;
