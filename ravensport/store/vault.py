"""Encryption of stored secrets: AES-256-GCM, under a key derived from the secret key."""

import hmac
import json
import os
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

_FORMAT = b"\x01"
_NONCE_END = 13


class WrongKey(Exception):
    pass


class Vault:
    def __init__(self, secret_key: str) -> None:
        derivation = HKDF(SHA256(), length=32, salt=None, info=b"ravensport stored secrets")
        key = derivation.derive(secret_key.encode())
        self._cipher = AESGCM(key)
        self._fingerprint_key = hmac.digest(key, b"fingerprints", "sha256")

    def fingerprint(self, content: bytes) -> str:
        """Keyed, so that whoever has only the database cannot test guesses against it."""
        return hmac.digest(self._fingerprint_key, content, "sha256").hex()

    def seal(self, label: str, value: Any) -> bytes:
        return self.encrypt(label, json.dumps(value).encode())

    def unseal(self, label: str, sealed: bytes) -> Any:
        return json.loads(self.decrypt(label, sealed))

    def encrypt(self, label: str, content: bytes) -> bytes:
        """The label is authenticated, so that a sealed value is of no use under another."""
        nonce = os.urandom(_NONCE_END - 1)
        return _FORMAT + nonce + self._cipher.encrypt(nonce, content, label.encode())

    def decrypt(self, label: str, sealed: bytes) -> bytes:
        try:
            return self._cipher.decrypt(sealed[1:_NONCE_END], memoryview(sealed)[_NONCE_END:], label.encode())
        except InvalidTag:
            raise WrongKey from None
