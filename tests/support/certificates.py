import subprocess


def certify(folder, name, *extensions):
    """Writes NAME.crt and NAME.key. With no extensions it is an authority; with any, the folder's `ca` signs it."""
    words = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN={name}".split()
    words += ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
    if extensions:
        words += ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
        words += [word for extension in extensions for word in ("-addext", extension)]
    else:
        words += ["-addext", "keyUsage=critical,keyCertSign"]  # Python verifies strictly
    subprocess.run(["openssl", *words], cwd=folder, check=True, capture_output=True)
