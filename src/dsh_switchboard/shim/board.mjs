// Serves the board, Switchboard's page in dsh's Web UI, by passing each HTTP request to the
// sidecar. dsh has already checked the request's cookie and origin.

export function board(host) {
  async function fetch(request) {
    const query = Object.fromEntries(new URL(request.url).searchParams);
    try {
      const languages = request.headers.get("Accept-Language");
      const passed = { method: request.method, query, languages, body: await request.text() };
      const { status, headers, body } = await host.requestWithRetry(
        "board",
        passed,
        request.signal,
      );
      return new Response(body, { status, headers });
    } catch (error) {
      const headers = { "Content-Type": "text/plain; charset=utf-8" };
      return new Response(error.message, { status: 503, headers });
    }
  }

  // This runs once dsh has its `connection` service, which serves the Web UI.
  host.ctx.inject(["connection"], ({ connection }) => {
    const methods = ["GET", "POST"];
    connection.fetch?.register({
      path: "/api/switchboard",
      methods,
      requestBody: "buffered",
      fetch,
    });
  });
}
