// What a memory was a few answers ago, so that taking an answer back replays only those few.
//
// A bookmark has the `clock` and `state` after so many `answers`, with so many `concepts` and rows
// of `items`. It lists as `overwritten` the row, time and values of each item that an answer
// changed before the next bookmark.

export const BOOKMARK_EVERY = 8;
export const BOOKMARKS_HELD = 8;
export const BOOKMARKS_STORED = 2;

// Give the turns of the bookmarks that are stored with `count` answers.
export function bookmarkedTurns(count) {
  const last = Math.floor((count - 1) / BOOKMARK_EVERY);
  const turn = (_, n) => (last - BOOKMARKS_STORED + 1 + n) * BOOKMARK_EVERY;
  return Array.from({ length: BOOKMARKS_STORED }, turn).filter((each) => each > 0);
}
