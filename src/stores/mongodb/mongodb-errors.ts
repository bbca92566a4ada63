import { type ErrorCode, ShelflifeError } from '../../policy/error.ts';

// The error may come from the user's own copy of the driver, so it is known by its name and code.
type DriverError = Error & { code?: unknown; codeName?: string; syscall?: string; errorLabels?: string[] };

/** The server's error codes that shelflife acts on. */
export const CODES = {
  badValue: 2,
  unauthorized: 13,
  noNamespace: 26,
  noCursor: 43,
  namespaceExists: 48,
  timeLimit: 50,
  view: 166,
  duplicateKey: 11_000,
} as const;

/** The server's code for a driver's error, or for the ShelflifeError that was made of it. */
export function serverCode(error: unknown): number | undefined {
  const { code } = ((error instanceof ShelflifeError ? error.cause : error) ?? {}) as DriverError;
  return typeof code === 'number' ? code : undefined;
}

/** A `catch` handler that turns one of the server's errors into a value. */
export function onCode<T>(code: number, value: T): (error: unknown) => T {
  return (error) => {
    if (serverCode(error) === code) return value;
    throw error;
  };
}

/** Network faults between servers, shutdowns, step-downs and elections. */
const AWAY = new Set<unknown>([6, 7, 89, 91, 133, 134, 189, 262, 9001, 10_107, 11_600, 11_602, 13_435, 13_436]);
/** Locks, conflicts, time limits, lost cursors, killed operations, and chunks or collections on the move. */
const BUSY = new Set<unknown>([24, 43, 46, 50, 63, 112, 117, 150, 175, 237, 251, 365, 462, 11_601, 13_388]);
const REPLICAS_BEHIND = 64;
const TOO_BIG = new Set<unknown>([10_334, 17_419, 'ERR_OUT_OF_RANGE', 'ERR_BUFFER_OUT_OF_BOUNDS']);
const NETWORK =
  /^Mongo(Network|ServerSelection|PoolCleared|WaitQueueTimeout|OperationTimeout|ServerClosed)|^PoolCleared/;
const CLOSED = /^Mongo(NotConnected|ClientClosed|TopologyClosed|PoolClosed|ExpiredSession)/;

export function unreachable(label: string, reason: string, cause?: unknown): ShelflifeError {
  return new ShelflifeError('UNREACHABLE', `Cannot reach ${label}: ${reason}.`, {
    hint: 'Check the address, and that the server is up and has a primary.',
    transient: true,
    cause,
  });
}

/** Any error of the driver as one clear line. `collection` is the one that was being worked on. */
export function translate(error: unknown, label: string, collection?: string): ShelflifeError {
  if (error instanceof ShelflifeError) return error;
  const { name = '', code, message = String(error), syscall, errorLabels } = (error ?? {}) as Partial<DriverError>;
  const reason = message.replace(/\s+/g, ' ').replace(/\.$/, '').slice(0, 300);
  const place = collection === undefined ? label : `"${collection}" in ${label}`;
  const make = (kind: ErrorCode, text: string, hint?: string, transient = false): ShelflifeError =>
    new ShelflifeError(kind, text, { hint, transient, cause: error });

  const signIn = 'Check the user name, the password and authSource in the address.';
  if (code === 18 || name === 'MongoMissingCredentialsError' || /^bad auth/.test(message)) {
    return make('CREDENTIALS', `${label} refused the user name or password.`, signIn);
  }
  if (code === CODES.unauthorized && /requires authentication/.test(message)) {
    return make('CREDENTIALS', `${label} needs a user name and password.`, signIn);
  }
  if (code === CODES.unauthorized || /^user is not allowed/.test(message)) {
    // The server's own message quotes the whole command, with the ids and values in it.
    const command = /(?:command \{ |action \[)(\w+)/.exec(message)?.[1] ?? 'this command';
    const hint = 'Grant the readWrite role on the database, or the actions that docs/mongodb.md lists.';
    return make('PERMISSION', `This user may not run ${command} on ${place}.`, hint);
  }
  if (code === CODES.badValue && /hint/.test(message)) {
    const hint = 'shelflife makes a new one if it was dropped.';
    return make('NO_INDEX', `The index on ${place} has been dropped, or is still being built.`, hint, true);
  }
  if (code === REPLICAS_BEHIND) {
    const hint = 'Check that most members of the replica set are up and not far behind.';
    return make('BUSY', `A majority of ${label} did not confirm a write in time.`, hint, true);
  }
  if (CLOSED.test(name)) {
    return make('CLOSED', `The client for ${label} is closed.`, 'Await shelf.close() before you close the client.');
  }
  if (NETWORK.test(name) || AWAY.has(code) || syscall || errorLabels?.includes('RetryableWriteError')) {
    return unreachable(label, reason, error);
  }
  if (BUSY.has(code) || errorLabels?.includes('TransientTransactionError')) {
    return make('BUSY', `Work on ${place} was interrupted: ${reason}.`, 'Try again.', true);
  }
  if (TOO_BIG.has(code)) return make('TOO_BIG', `A request to ${place} is over MongoDB's 16 MB.`, 'Send less at once.');
  return make('STORE', `MongoDB refused work on ${place}: ${reason}.`);
}
