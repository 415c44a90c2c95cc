vcl 4.1;

backend gateway { .host = "gateway"; .port = "8420"; }

sub vcl_recv {
  if (req.url !~ "^/media/") { return (synth(404)); }
  # One object for each file, or a purge would miss some.
  set req.url = regsub(req.url, "\?.*", "");
  set req.http.Host = "media";
  unset req.http.Cookie;
  unset req.http.Authorization;

  # By listener, not by address: Docker's proxy can make a stranger look like a neighbour.
  if (req.method == "PURGE" && local.socket == "purge") { return (purge); }
  if (req.method != "GET" && req.method != "HEAD") { return (synth(405)); }
  # A whole film would push every segment out of the cache.
  if (req.url ~ "/download\.mp4$") { return (pipe); }
}
