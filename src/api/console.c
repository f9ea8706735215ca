// Serves the console's files, which are compiled in.
#include "api/request.h"

#include "api/assets.h"
#include "base/text.h"

static const char policy[] =
    "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

static const char *const media_types[][2] = {
    {".html", "text/html; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".txt", "text/plain; charset=utf-8"},
    {".md", "text/plain; charset=utf-8"},
    {".json", "application/json"},
    {".map", "application/json"},
    {".svg", "image/svg+xml"},
    {".png", "image/png"},
    {".ico", "image/x-icon"},
    {".woff2", "font/woff2"},
};

static const char no_console[] =
    "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><title>convene</title>\n"
    "<h1>convene is running</h1>\n"
    "<p>This build has no console. To add it, run <code>make console &amp;&amp; make</code> in the source "
    "folder, which needs Node.js and npm, and start the daemon again.\n"
    "<p>The API works without it: see <a href=\"openapi.json\">openapi.json</a>.\n";

static const char *media_type(const char *path)
{
    for (size_t i = 0; i < COUNT(media_types); i++)
        if (text_equal(strrchr(path, '.'), media_types[i][0]))
            return media_types[i][1];
    return "application/octet-stream";
}

bool console_has(const char *path)
{
    return asset_find(console_assets, path);
}

void console_serve(struct request *request)
{
    const char *path = text_equal(request->http->path, "/") ? "/index.html" : request->http->path;
    const struct asset *asset = asset_find(console_assets, path);
    // The name of each file under /assets/ holds a hash of its contents.
    // clang-format off
    const char *const headers[] = {
        "Content-Security-Policy", policy,
        "X-Frame-Options", "DENY",
        "X-Content-Type-Options", "nosniff",
        "Referrer-Policy", "no-referrer",
        "Cache-Control", text_starts_with(path, "/assets/") ? "max-age=31536000, immutable" : "no-cache",
        NULL,
    };
    // clang-format on
    request_reply(request, &(struct server_reply){.status = 200,
                                                  .type = media_type(path),
                                                  .headers = headers,
                                                  .fixed = asset ? (const void *)asset->bytes : no_console,
                                                  .fixed_size = asset ? asset->size : strlen(no_console)});
}
