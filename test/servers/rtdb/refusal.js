const REFUSALS = {
  permission_denied: [401, 'Permission denied'],
  too_big: [413, 'The data requested exceeds the maximum size that can be accessed with a single request.'],
  write_too_big: [400, 'Data to write exceeds the maximum size that can be modified with a single request.'],
  unavailable: [503, 'The service is unavailable'],
  datastale: [412, 'Transaction hash does not match'],
  no_index: [400],
  invalid: [400],
  unimplemented: [501],
};

/** A request that the server turns down: `status` is for the WebSocket, and `http` for REST. */
export class Refusal extends Error {
  constructor(status, message = REFUSALS[status][1]) {
    super(message);
    this.status = status;
    this.http = REFUSALS[status][0];
  }
}

export const unimplemented = (what) => new Refusal('unimplemented', `unimplemented in the test server: ${what}`);
