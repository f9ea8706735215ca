// Reads the daemon's server-sent events.

/** Yields the `data` of the events that each piece of the stream completes. It ends quietly if the stream breaks. */
export async function* eventData(body: ReadableStream<Uint8Array>): AsyncGenerator<string[]> {
  const reader = body.getReader();
  const decoder = new TextDecoder();
  let unfinished = '';
  try {
    for (;;) {
      const piece = await reader.read().catch(() => undefined);
      if (!piece || piece.done) return;
      const lines = decoder.decode(piece.value, { stream: true }).split('\n');
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? '';
      // The daemon prints each event's JSON on one line.
      yield lines.filter((line) => line.startsWith('data:')).map((line) => line.slice('data:'.length));
    }
  } finally {
    await reader.cancel().catch(() => undefined);
  }
}
