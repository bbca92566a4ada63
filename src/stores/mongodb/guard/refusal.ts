import { ShelflifeError } from '../../../policy/error.ts';

const CHANGES = [
  'a change stream replays records whatever their deadline, and says nothing when a deadline passes',
  'Watch the unguarded collection, or use shelf.onExpire().',
] as const;

const REASONS = {
  'watch()': CHANGES,
  $changeStream: CHANGES,
  'rename()': [
    'the records would change their policy along with the name',
    'Rename the unguarded collection, and change `collection` in the policy.',
  ],
  'A tailable cursor': [
    'it would go on judging records by the time at which it was opened',
    'Tail the unguarded collection.',
  ],
  $searchMeta: [
    "the search index's counts and facets include expired records",
    'Use $search without `count` and `facet`, followed by $count or $facet.',
  ],
  returnStoredSource: ["the search index's copy of a record may lack its deadline", 'Remove `returnStoredSource`.'],
  '$out and $merge': [
    'the server would overwrite or revive expired records, and stamp none',
    'Read the results and pass them to bulkWrite() on the guarded collection.',
  ],
  'connection.aggregate()': [
    'it goes to the database, past the guarded collection',
    'Start the pipeline from a model, with Model.aggregate().',
  ],
  'connection.bulkWrite()': [
    'it goes to the client, past the guarded collection',
    'Call bulkWrite() on each model, in a transaction if they must commit together.',
  ],
} as const;

/** Says why something cannot keep expired records absent. */
export function refusal(what: keyof typeof REASONS): ShelflifeError {
  const [why, hint] = REASONS[what];
  return new ShelflifeError('UNSUPPORTED', `${what} cannot be used on a collection with a policy: ${why}.`, { hint });
}
