import { isSelected } from './database.js';
import { compileQuery } from './query.js';
import { invalid } from './status.js';
import { toTimestamp } from './values.js';

const HEARTBEAT = 30_000;

/** How to read a target, and whether a change to a document can concern it. */
function compileTarget(database, { documents, query }) {
  if (documents) {
    return {
      read: () => documents.documents.flatMap((name) => database.get(name) ?? []),
      concerns: (name) => documents.documents.includes(name),
    };
  }
  const { parent, structuredQuery } = query;
  if (structuredQuery.select) throw invalid("'select' clauses are not supported for real-time queries.");
  const run = compileQuery(database, parent, structuredQuery);
  return {
    read: () => run().documents,
    concerns: (name) => isSelected(name.slice(0, name.lastIndexOf('/')), parent, structuredQuery.from[0]),
  };
}

/** Serves one target on a Listen stream. One that resumes is reset and billed again, as after a long absence. */
export function listen(database, target, call, caller) {
  const targetIds = [target.targetId];
  const announce = (targetChangeType, more) => call.write({ targetChange: { targetChangeType, targetIds, ...more } });
  const settle = () =>
    announce('NO_CHANGE', { targetIds: [], readTime: toTimestamp(database.tick()), resumeToken: Buffer.from('1') });
  let source;
  try {
    source = compileTarget(database, target);
  } catch ({ code, message }) {
    announce('REMOVE', { cause: { code, message } });
    return;
  }

  let sent = new Map();
  let pending;
  function sendChanges() {
    const present = new Map(source.read().map((document) => [document.name, document]));
    const changed = [...present.values()].filter((document) => sent.get(document.name) !== document);
    const gone = [...sent.keys()].filter((name) => !present.has(name));
    for (const document of changed) call.write({ documentChange: { document, targetIds } });
    for (const name of gone) {
      const stored = database.get(name);
      call.write({ [stored ? 'documentRemove' : 'documentDelete']: { document: name, removedTargetIds: targetIds } });
      // Leaving the results costs a read if the document has changed, and none if it was deleted.
      if (stored && stored !== sent.get(name)) caller.usage.reads++;
    }
    caller.usage.reads += changed.length;
    sent = present;
    return changed.length + gone.length > 0;
  }

  announce('ADD');
  if (target.resumeType) announce('RESET');
  if (!sendChanges()) caller.usage.reads++;
  announce('CURRENT');
  settle();

  const onCommit = (names) => {
    if (pending || !names.some(source.concerns)) return;
    pending = setImmediate(() => {
      pending = undefined;
      if (sendChanges()) settle();
    });
  };
  const heartbeat = setInterval(() => pending || settle(), HEARTBEAT).unref();
  const drop = (error) => call.emit('error', error);
  database.listeners.add(onCommit);
  database.streams.add(drop);
  for (const event of ['end', 'cancelled', 'error']) {
    call.on(event, () => {
      clearInterval(heartbeat);
      clearImmediate(pending);
      database.listeners.delete(onCommit);
      database.streams.delete(drop);
    });
  }
}
