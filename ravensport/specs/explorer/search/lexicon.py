"""What words mean in any API: which verbs ask for which method, and which words stand for each other."""

import re
from enum import Enum

from ravensport.specs.explorer.search.words import stem


class Action(Enum):
    READ = "read"
    CREATE = "create"
    UPDATE = "update"
    DELETE = "delete"
    RUN = "run"
    """Any other change."""


METHOD_ACTIONS = {
    "GET": Action.READ,
    "QUERY": Action.READ,
    "HEAD": Action.READ,
    "POST": Action.CREATE,
    "PUT": Action.UPDATE,
    "PATCH": Action.UPDATE,
    "DELETE": Action.DELETE,
}

_VERBS = {
    Action.READ: """get list show fetch retrieve read view find search look lookup return display tell
        inspect describe see browse download check count query obtain
        получить получение получи показать покажи посмотреть просмотр просмотреть узнать найти найди поиск
        искать список вывести выведи информация скачать проверить прочитать""",
    Action.CREATE: """create add new make insert register post submit upload open append attach invite
        generate place buy purchase provision
        создать создание создай добавить добавление добавь новый новая новое завести загрузить загрузка
        зарегистрировать сгенерировать генерация""",
    Action.UPDATE: """update edit change modify set rename patch replace put alter adjust save mark configure
        изменить изменение измени обновить обновление обнови редактировать редактирование отредактировать
        поменять сменить установить установка задать переименовать заменить настроить""",
    Action.DELETE: """delete remove destroy drop erase revoke clear purge discard unlink detach unassign
        unfollow unsubscribe unset rm kick wipe
        удалить удаление удали убрать убери стереть очистить отозвать снять""",
    Action.RUN: """start stop restart run execute trigger send move copy duplicate cancel close enable disable
        pause resume approve reject confirm assign transfer import publish reset merge lock unlock archive
        restore follow subscribe give grant
        запустить остановить отправить отправка передать передача отменить отмена подтвердить подтверждение
        перенести включить выключить отключить закрыть принять отклонить""",
}
VERB_ACTIONS = {verb: action for action, verbs in _VERBS.items() for verb in verbs.split()}

QUESTION_WORDS = frozenset(
    {"what", "which", "who", "whose", "when", "where", "is", "are", "does", "did"}
    | {"какой", "какая", "какие", "какое", "кто", "где", "когда", "сколько"}
)
MANY_WORDS = frozenset({"list", "all", "every", "multiple", "many", "список", "списка", "все", "всех"})
ONE_WORDS = frozenset({"specific", "single", "detail", "details", "одного", "одном", "одной", "конкретного"})
ID_WORDS = frozenset({"id", "ids", "uid", "uuid", "guid", "идентификатор", "идентификатором"})
LOOKUP_WORDS = frozenset({"search", "find", "lookup"})
DETERMINERS = frozenset(
    {"a", "an", "the", "my", "our", "this", "these", "those", "all", "every", "each", "some", "several"}
    | {"another", "two", "three", "it", "them", "someone", "somebody", "everyone", "everything"}
)
PREPOSITIONS = frozenset(
    {"of", "for", "in", "on", "from", "to", "with", "by", "at", "into", "as", "that", "which", "using"}
    | {"для", "в", "на", "из", "по", "с", "к", "от", "у"}  # noqa: RUF001
)

_IDIOMS = {
    r"\bgive (?:me|us)\b": "fetch",
    r"\b(show|tell|get|find) (?:me|us)\b": r"\1",
    r"^(?:info|information|data|details?) (?:on|about)\b": "get details of",
    r"\b(?:am i|i am|i'm|(?<!how )do i)\b": "me",
    r"^what(?: is|'s) in(?:side)?\b": "list contents of",
    r"^(?:log|sign)((?: \w+){0,2}?) (in|out)\b": r"log\2 \1",
    r"\b(?:turn|switch) on\b": "enable",
    r"\b(?:turn|switch) off\b": "disable",
    r"\b(?:at once|in one (?:go|call|request))\b": "bulk",
}
IDIOMS = {re.compile(idiom, re.IGNORECASE): plain for idiom, plain in _IDIOMS.items()}
"""Phrases that do not mean what their words do, and the word that an API has for each."""

# Two spellings of one word.
_ABBREVIATIONS = """
repo repository, org organization organisation, config configuration cfg conf, auth authentication,
auth authorization, info information, msg message, env environment, var variable, param parameter,
app application, db database, doc document documentation, img image, pic picture, stats statistics,
admin administrator, dir directory, ns namespace, svc service, addr address, acct account, pwd password,
txn tx transaction, perm permission, ref reference, spec specification, cert certificate, desc description,
num number, qty quantity, attr attribute, prop property, pkg package, dep dependency, ver version,
sync synchronize, exec execute, temp tmp temporary, cred credential, sub subscription, notif notification,
id identifier, hook webhook, meta metadata, calc calculate, max maximum, min minimum, iface interface,
color colour, favorite favourite, license licence, catalog catalogue, person people, child children,
index indices indexes, pr pull+request, mr merge+request, vm virtual+machine, acl access+control,
2fa mfa two+factor, login log+in sign+in signin, logout log+out sign+out, ip ip+address, tz time+zone
"""
# Words that often name the same thing.
_SYNONYMS = """
get retrieve fetch read show view return inspect, search find lookup query, create add new make insert,
update edit modify change patch set, rename update, partial patch, delete remove destroy erase drop,
clear purge prune clean, start run launch begin trigger execute, stop halt terminate kill,
cancel abort void, copy duplicate clone, enable activate, disable deactivate, restart reboot,
validate verify check, approve accept confirm, reject decline deny, send submit post, download export,
upload import, move transfer, attach link connect, detach unlink disconnect, subscribe watch follow,
unsubscribe unwatch unfollow, ban block, unban unblock, me my mine myself authenticated current,
user account person, member collaborator participant, customer client, image picture photo avatar logo,
folder directory, file document attachment, tag label, comment note reply, issue ticket bug,
settings preferences configuration options, permission access role, status state, history log,
count number total, latest newest recent last, price cost, invoice bill, product item goods, email mail,
error failure, token key, job task, team group, favorite saved starred liked bookmark,
company organization business, metrics statistics usage, bulk batch multi multiple many several,
login authenticate auth, give grant assign add, kick remove delete, send email mail message text sms,
items contents entries children,
получить получение показать посмотреть просмотр узнать информация get, список list,
найти поиск искать search, создать создание добавить добавление новый завести create,
удалить удаление убрать стереть delete,
изменить изменение обновить обновление редактировать редактирование поменять сменить update,
установить установка задать set, отправить отправка передать передача send, отменить отмена cancel,
подтвердить подтверждение принять confirm, загрузить загрузка upload, скачать выгрузить download,
пользователь user, заказ order, товар продукт product, цена стоимость price, отчет report, файл file,
сообщение message, комментарий comment, статус состояние status, настройки параметры settings,
клиент покупатель customer, платеж оплата payment, счет invoice, категория category, задача task,
фото изображение картинка image, адрес address, группа group, проект project, событие event, история history
"""


def _alternatives(table: str, weight: float, found: dict[str, dict[str, float]]) -> None:
    for row in table.split(","):
        members = [" ".join(map(stem, member.split("+"))) for member in row.split()]
        for member in members:
            found.setdefault(member, {}).update({other: weight for other in members if other != member})


ALTERNATIVES: dict[str, dict[str, float]] = {}
"""From a stem, or two with a space between, to those that can stand for it and how well."""
_alternatives(_SYNONYMS, 0.6, ALTERNATIVES)
_alternatives(_ABBREVIATIONS, 0.95, ALTERNATIVES)
