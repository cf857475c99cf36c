package org.example.config;

import java.io.File;

public class InvalidConfigurationException extends Exception {
    private static final long serialVersionUID = 1L;
    private final File file;

    public InvalidConfigurationException(String message, File file) {
        super(message);
        this.file = file;
    }

    public InvalidConfigurationException(String message, File file, Throwable cause) {
        super(message, cause);
        this.file = file;
    }

    public File getFile() {
        return file;
    }
}
