import ssl

from tests.support.services import accepted

KEY_USAGE = ("-addext", "keyUsage=critical,keyCertSign,cRLSign")


class Authority:
    """A private authority, made as an administrator would, and a server's context under it."""

    def __init__(self, folder, extensions=KEY_USAGE, names="IP:127.0.0.1"):
        def openssl(words, *more):
            accepted("openssl", *words.split(), *more, cwd=folder)

        folder.mkdir()
        new_key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        openssl(f"req -x509 {new_key} -subj /CN=Mine -keyout ca.key -out ca.pem", *extensions)
        openssl(f"req {new_key} -subj /CN=server -keyout server.key -out server.csr")
        (folder / "more").write_text(f"subjectAltName={names}\nauthorityKeyIdentifier=keyid\n")
        openssl(
            "x509 -req -in server.csr -CA ca.pem -CAkey ca.key -set_serial 1 -extfile more",
            *("-out", "server.pem"),
        )
        self.file = folder / "ca.pem"
        self.server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.server.load_cert_chain(folder / "server.pem", folder / "server.key")
