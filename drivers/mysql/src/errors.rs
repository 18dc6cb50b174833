//! The errors of MySQL and MariaDB, by number.

use datagate_core::error::{Error, Fault};
use mysql_async::{DriverError, IoError};

pub fn classify(error: mysql_async::Error) -> Error {
    let code = match &error {
        mysql_async::Error::Server(server) => server.code,
        mysql_async::Error::Driver(DriverError::PacketTooLarge) => return Error::new(Fault::TooLarge, error),
        mysql_async::Error::Io(IoError::Io(cause)) if cause.to_string().contains("max_allowed_packet") => {
            return Error::new(Fault::TooLarge, error);
        }
        mysql_async::Error::Io(_)
        | mysql_async::Error::Driver(DriverError::ConnectionClosed | DriverError::PacketOutOfOrder) => {
            return Error::with_causes(Fault::ConnectionLost, &error);
        }
        _ => return Error::new(Fault::Other, "the MySQL driver could not read the server's reply"),
    };
    Error { advice: advice(code), ..Error::new(fault_of(code), format!("MySQL: error {code}")) }
}

fn advice(code: u16) -> Option<&'static str> {
    Some(match code {
        1064 => {
            "There is no FULL JOIN or FILTER. MariaDB also lacks LATERAL, a default in lag and lead, and -> and ->>: \
             use JSON_VALUE."
        }
        1235 => "Often: LIMIT in the subquery of IN, or DISTINCT in a window function. Use a derived table.",
        1265 | 1406 => "A recursive CTE's columns are as wide as in its first SELECT: CAST them there, as CHAR(1000).",
        _ => return None,
    })
}

fn fault_of(code: u16) -> Fault {
    match code {
        1365 => Fault::DivisionByZero,
        1264 | 1690 | 1441 | 3020 => Fault::OutOfRange,
        1241 | 1242 | 1222 | 1353 => Fault::Cardinality,
        1055 | 1056 | 1111 | 1140 | 1247 | 1463 | 3028 | 3029 | 3065 | 3602 => Fault::Grouping,
        3579..=3599 | 4009..=4024 => Fault::Window,
        3573..=3577 | 3636 | 4005 | 4008 => Fault::Recursion,
        1210 | 1305 | 1582 | 1583 | 1630 => Fault::Arguments,
        3146 | 4078 | 4079 => Fault::TypeMismatch,
        1253 | 1267 | 1270 | 1271 | 1273 | 3988 | 3995 => Fault::Collation,
        1139 | 1292 | 1366 | 1367 | 1411 | 1525 | 3140..=3158 | 3685..=3700 | 3854 => Fault::InvalidValue,
        1265 | 1406 => Fault::Shortened,
        1049 | 1054 | 1146 | 1356 | 1412 | 1615 => Fault::SchemaChanged,
        1044 | 1142 | 1143 | 1227 | 1370 | 1792 => Fault::NotPermitted,
        1205 | 1317 | 1969 | 3024 => Fault::Timeout,
        1037 | 1038 | 1041 | 1104 | 1114 | 1116 | 1117 | 1390 | 1436 | 1461 | 1473 | 3170 => Fault::TooComplex,
        1064 | 1221 | 1235 | 1327 | 1425..=1427 => Fault::Unsupported,
        1053 | 1152 | 1927 | 3169 | 4031 => Fault::ConnectionLost,
        _ => Fault::Other,
    }
}

/// Warnings that mean the answer is not whole: a cut GROUP_CONCAT, a value over the server's packet size, and
/// MariaDB's limit on recursion.
pub fn spoils_answer(warning: u16) -> Option<Error> {
    let fault = match warning {
        1260 | 1301 => Fault::Shortened,
        1931 | 4193 => Fault::Recursion,
        _ => return None,
    };
    Some(Error::new(fault, format!("MySQL: warning {warning}")))
}
