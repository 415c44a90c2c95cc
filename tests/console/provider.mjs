// An OpenID provider on loopback, with its own development pages for signing in and consenting.

import Provider from "oidc-provider";

const [issuer, callback, accounts] = process.argv.slice(2);
const provider = new Provider(issuer, {
  clients: [{ client_id: "rushes", client_secret: "secret", redirect_uris: [callback] }],
  claims: { openid: ["sub"], email: ["email", "email_verified"], profile: ["groups"] },
  pkce: { required: () => true },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...JSON.parse(accounts)[sub] }) }),
});
provider.listen(new URL(issuer).port, "127.0.0.1", () => console.log("listening"));
