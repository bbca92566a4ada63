import { type ErrorCode, ShelflifeError } from '../../policy/error.ts';
import { STATUS } from './firestore-wire.ts';

const STATUS_PREFIX = /^(?:Error (\d+)|(\d+) [A-Z_]+): /;
const NO_CREDENTIALS = /credential|Getting metadata from plugin failed|invalid_grant|ENOENT/i;
const LOG_IN = 'Set GOOGLE_APPLICATION_CREDENTIALS to a key file, or run: gcloud auth application-default login';

/** The gRPC status of an error from the SDK, or of one that was translated. A listener has it only in its message. */
export function statusOf(error: unknown): number | undefined {
  if (error instanceof ShelflifeError) return statusOf(error.cause);
  const { code, message = '' } = (error ?? {}) as { code?: unknown; message?: string };
  return typeof code === 'number' ? code : Number(STATUS_PREFIX.exec(message)?.[1]) || undefined;
}

/** The first line of an error's message, without its status. */
export function detailOf(error: unknown): string {
  const text = error instanceof Error ? error.message : String(error);
  return text.replace(STATUS_PREFIX, '').replace(/(\n| Resolution note:).*/s, '');
}

/** Whether a write was refused because the document is not as its precondition said. */
export function isStale(error: unknown): boolean {
  const status = statusOf(error);
  return status === STATUS.FAILED_PRECONDITION || status === STATUS.NOT_FOUND || status === STATUS.ALREADY_EXISTS;
}

/** An error from the SDK as one line with a hint. `label` names the database. */
export function translate(cause: unknown, label: string): ShelflifeError {
  if (cause instanceof ShelflifeError) return cause;
  const detail = detailOf(cause);
  const error = (code: ErrorCode, message: string, hint?: string, transient = false): ShelflifeError =>
    new ShelflifeError(code, message, { hint, cause, transient });

  const status = statusOf(cause);
  if (/Unable to detect a Project Id/i.test(detail)) {
    return error('CREDENTIALS', 'No Google Cloud project is set.', 'Set GOOGLE_CLOUD_PROJECT, or pass projectId.');
  }
  // The parser's own message would quote the key file.
  if (cause instanceof SyntaxError) return error('CREDENTIALS', 'The Google key file is not valid JSON.', LOG_IN);
  const beforeSending = status === undefined || status === STATUS.UNKNOWN || status >= 400;
  if (status === STATUS.UNAUTHENTICATED || (beforeSending && NO_CREDENTIALS.test(detail))) {
    const why = detail.replace(/ Browse to .*/, '');
    const offline = /ENOTFOUND|EAI_AGAIN|ECONN|ETIMEDOUT/.test(why);
    if (!offline) return error('CREDENTIALS', `There are no usable Google credentials for ${label}: ${why}`, LOG_IN);
  }
  switch (status) {
    case STATUS.PERMISSION_DENIED:
      return error(
        'PERMISSION',
        `${label} denied permission: ${detail}`,
        'Check the project id, and give the account the role roles/datastore.user.',
      );
    case STATUS.CANCELLED:
    case STATUS.UNKNOWN:
    case STATUS.DEADLINE_EXCEEDED:
    case STATUS.INTERNAL:
    case STATUS.UNAVAILABLE:
      return error(
        'UNREACHABLE',
        `${label} cannot be reached: ${detail}`,
        'Check the network, and FIRESTORE_EMULATOR_HOST if it is set.',
        true,
      );
    case STATUS.RESOURCE_EXHAUSTED:
      return error('BUSY', `${label} is over a limit: ${detail}`, "Set a `rate`, or check the project's quota.", true);
    case STATUS.ABORTED:
      return error('BUSY', `${label} is busy with other writers: ${detail}`, 'Try again.', true);
  }
  if (status === STATUS.NOT_FOUND && !/no (document|entity) to/i.test(detail)) {
    return error('NO_DATABASE', `${label} does not exist.`, 'Check the address, or create the database.');
  }
  if (status === STATUS.FAILED_PRECONDITION && /requires an? .*index/.test(detail)) return error('NO_INDEX', detail);
  if (status === STATUS.INVALID_ARGUMENT && /too big|exceeds the (limit|maximum)/i.test(detail)) {
    return error('TOO_BIG', `${label} refused a write as too big: ${detail}`, 'Write less at a time.');
  }
  return error('STORE', `${label}: ${detail}`);
}
